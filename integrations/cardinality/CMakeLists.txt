# A cardinality estimator for a query planner, and a program that runs it. No Python is needed.
cmake_minimum_required(VERSION 3.20)
project(ouroboros_cardinality LANGUAGES C CXX) # The runtime is C++ behind its C header.

include(../runtime.cmake)
set(CMAKE_C_STANDARD 99)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)

add_library(cardinality_estimator STATIC estimator.c)
target_include_directories(cardinality_estimator PUBLIC .)
target_link_libraries(cardinality_estimator PUBLIC ouroboros::ouroboros PRIVATE ouro_warnings m)

add_executable(cardinality main.c queries.c)
target_link_libraries(cardinality PRIVATE cardinality_estimator ouro_warnings)
