# The programs that the benchmarks run.
cmake_minimum_required(VERSION 3.21)
project(ouroboros_bench LANGUAGES C CXX)

include(../integrations/runtime.cmake)
include_directories(.)

function(ouro_timed name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ouroboros::ouroboros ouro_warnings)
endfunction()
foreach(name binary counting filter index inference linnos tables)
  ouro_timed(${name} ${name}/timed.cpp)
endforeach()
ouro_timed(maps index/maps.cpp)
ouro_timed(texts index/texts.cpp)
ouro_timed(exported inference/exported.cpp)
ouro_timed(integer inference/integer.cpp)
ouro_timed(threads inference/threads.cpp)

add_subdirectory(../integrations/linnos_kernel linnos_kernel)
target_sources(linnos PRIVATE linnos/path.c)
target_link_libraries(linnos PRIVATE linnos_checked)
set_source_files_properties(linnos/path.c PROPERTIES
  COMPILE_OPTIONS "-O2;-ffreestanding;-mgeneral-regs-only;-fno-strict-overflow")

target_link_libraries(binary PRIVATE ${CMAKE_DL_LIBS})
target_link_libraries(exported PRIVATE ${CMAKE_DL_LIBS})
target_link_libraries(integer PRIVATE ${CMAKE_DL_LIBS})
target_link_libraries(tables PRIVATE ${CMAKE_DL_LIBS})

find_library(BLOOM_LIBRARY bloom NO_CACHE)
if(BLOOM_LIBRARY)
  target_link_libraries(filter PRIVATE ${BLOOM_LIBRARY})
  target_compile_definitions(filter PRIVATE OURO_WITH_LIBBLOOM)
endif()

# The peers may use every instruction of this CPU.
target_compile_options(filter PRIVATE -march=native)
target_compile_options(index PRIVATE -march=native -DNDEBUG)
target_compile_options(maps PRIVATE -march=native -DNDEBUG)
target_compile_options(texts PRIVATE -march=native)
if(DEFINED ENV{ALEX_INCLUDE})
  target_include_directories(maps SYSTEM PRIVATE $ENV{ALEX_INCLUDE})
endif()
if(DEFINED ENV{PGM_INCLUDE})
  target_include_directories(index SYSTEM PRIVATE $ENV{PGM_INCLUDE})
endif()

find_path(ONNXRUNTIME_INCLUDE onnxruntime_cxx_api.h HINTS $ENV{ONNXRUNTIME_ROOT}/include
  PATH_SUFFIXES onnxruntime onnxruntime/core/session)
find_library(ONNXRUNTIME_LIBRARY onnxruntime HINTS $ENV{ONNXRUNTIME_ROOT}/lib)
if(ONNXRUNTIME_INCLUDE AND ONNXRUNTIME_LIBRARY)
  target_include_directories(inference SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE})
  target_link_libraries(inference PRIVATE ${ONNXRUNTIME_LIBRARY})
  # ONNX Runtime may bring a later C++ library than the compiler's, which is found at run time.
  target_link_options(inference PRIVATE -Wl,--allow-shlib-undefined)
else()
  target_compile_definitions(inference PRIVATE OURO_WITHOUT_ONNXRUNTIME)
endif()

# The shared libraries whose sizes are compared, one on each line.
file(GENERATE OUTPUT libraries.txt CONTENT
  "$<TARGET_FILE:ouroboros_shared>\n$<$<BOOL:${ONNXRUNTIME_LIBRARY}>:${ONNXRUNTIME_LIBRARY}>")

add_executable(allocator allocator/calls.cpp)
target_link_libraries(allocator PRIVATE ouro_warnings pthread)
target_compile_options(allocator PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-ipa-icf>)
