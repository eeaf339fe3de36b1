# The runtime: bundle reader, checker and inference, behind include/ouroboros.h. No dependencies.
cmake_minimum_required(VERSION 3.20)
project(ouroboros_runtime VERSION 0.1.0 LANGUAGES C CXX)

string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" top_level)
option(OURO_INSTALL "Install the libraries, headers and package files" ${top_level})
option(OURO_TESTS "Build the runtime's tests" OFF)
option(OURO_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(OURO_SANITIZE_THREADS "Build with ThreadSanitizer" OFF)
option(OURO_FUZZ "With OURO_SANITIZE and Clang: build for libFuzzer" OFF)

if(top_level AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

find_package(Threads REQUIRED)

include(cmake/curves.cmake)
include(cmake/warnings.cmake)

# The objects of one part of the libraries, from files in `folder`.
function(ouro_part target folder)
  list(TRANSFORM ARGN REPLACE ".+" "${folder}/\\0.cpp")
  add_library(${target} OBJECT ${ARGN})
  target_include_directories(${target} PUBLIC include)
  target_compile_features(${target} PUBLIC cxx_std_17)
  # These come after a host project's own flags, so its -ffast-math does not reach the proof.
  target_compile_options(${target} PRIVATE -fno-fast-math -ffp-contract=off)
  # So that a linker can leave out each function that its program does not reach.
  target_compile_options(${target} PRIVATE "$<$<CONFIG:Release>:-ffunction-sections;-fdata-sections>")
  target_link_libraries(${target} PRIVATE ouro_warnings)
  set_target_properties(${target} PROPERTIES
    POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
endfunction()

include(cmake/checker.cmake)
include(cmake/inference.cmake)
include(cmake/sizes.cmake)

include(cmake/libraries.cmake)
if(OURO_INSTALL)
  include(cmake/install.cmake)
endif()

if(OURO_SANITIZE AND OURO_SANITIZE_THREADS)
  message(FATAL_ERROR "OURO_SANITIZE and OURO_SANITIZE_THREADS need a build folder each.")
elseif(OURO_SANITIZE OR OURO_SANITIZE_THREADS)
  set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  if(OURO_SANITIZE_THREADS)
    set(sanitizers -fsanitize=thread)
  elseif(OURO_FUZZ)
    list(APPEND sanitizers -fsanitize=fuzzer-no-link)
    # Clang would take minutes to instrument these in full.
    set_source_files_properties(src/infer/avx2.cpp src/infer/avx512.cpp PROPERTIES
      COMPILE_FLAGS -fno-sanitize=undefined,float-cast-overflow,fuzzer-no-link)
  endif()
  foreach(target ouro_checker ouro_inference ouro_structures ouroboros ouroboros_shared)
    target_compile_options(${target} PUBLIC ${sanitizers} -D_GLIBCXX_ASSERTIONS)
    target_link_options(${target} PUBLIC ${sanitizers})
  endforeach()
endif()

if(OURO_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
