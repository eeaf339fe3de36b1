# For `make test`: the runtime's C++ tests, and those of the integrations, in one build.
cmake_minimum_required(VERSION 3.20)
project(ouroboros_tests LANGUAGES C CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(OURO_INSTALL ON)
set(OURO_TESTS ON)
enable_testing()
add_subdirectory(../runtime/cpp runtime)

ouro_public_test(wire_test linnos_kernel/tests/wire_test.cpp)
target_include_directories(wire_test PRIVATE linnos_kernel/module)
target_compile_options(wire_test PRIVATE -fwrapv)

if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  ouro_public_test(heap_test redis_allocator/tests/heap_test.cpp)
  target_include_directories(heap_test PRIVATE redis_allocator/src)
  foreach(part heap mapped pages system)
    target_sources(heap_test PRIVATE redis_allocator/src/${part}.cpp)
  endforeach()
endif()
