# libouroboros_malloc.so, for LD_PRELOAD on 64-bit Linux with glibc.
cmake_minimum_required(VERSION 3.20)
project(ouroboros_malloc LANGUAGES C CXX)

include(../runtime.cmake)

add_library(ouroboros_malloc MODULE
  src/call_sites.cpp
  src/frame_rule.cpp
  src/heap.cpp
  src/lifetime_model.cpp
  src/malloc.cpp
  src/mallocx.cpp
  src/mapped.cpp
  src/modules.cpp
  src/new.cpp
  src/pages.cpp
  src/predictor.cpp
  src/process.cpp
  src/serving.cpp
  src/stack.cpp
  src/system.cpp
  src/tracer.cpp)
target_link_libraries(ouroboros_malloc PRIVATE ouroboros::ouroboros ouro_warnings ${CMAKE_DL_LIBS})
set_target_properties(ouroboros_malloc PROPERTIES
  CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON LINK_DEPENDS ${PROJECT_SOURCE_DIR}/exports.map)
# Under the other models, reaching a thread's variable may call malloc.
target_compile_options(ouroboros_malloc PRIVATE -ftls-model=initial-exec)
target_link_options(ouroboros_malloc PRIVATE LINKER:-z,now
  "SHELL:-Xlinker \"--version-script=${PROJECT_SOURCE_DIR}/exports.map\"")

include(GNUInstallDirs)
install(TARGETS ouroboros_malloc LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
