# Gives an integration the target ouroboros::ouroboros: the host project's, the installed one under
# -DOURO_PREFIX="$(ouroboros flags --prefix)", or else one that is built from this checkout.
if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 17)

set(runtime ${CMAKE_CURRENT_LIST_DIR}/../runtime/cpp)
include(${runtime}/cmake/warnings.cmake)
if(TARGET ouroboros::ouroboros)
  return()
elseif(OURO_PREFIX)
  find_package(ouroboros REQUIRED PATHS ${OURO_PREFIX} NO_DEFAULT_PATH)
else()
  add_subdirectory(${runtime} runtime EXCLUDE_FROM_ALL)
endif()
