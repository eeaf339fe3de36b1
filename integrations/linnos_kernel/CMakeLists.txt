# ouro-linnos, the user-space side of the module. Kbuild builds the module itself.
cmake_minimum_required(VERSION 3.20)
project(ouroboros_linnos LANGUAGES C CXX)

include(../runtime.cmake)

file(READ tool/required.json required)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS tool/required.json)
file(CONFIGURE OUTPUT required.cpp @ONLY CONTENT
  "#include \"checked.h\"\nconst char* const linnos::kRequiredSpecs = R\"json(@required@)json\";\n")

add_library(linnos_checked STATIC tool/checked.cpp ${PROJECT_BINARY_DIR}/required.cpp)
target_include_directories(linnos_checked PUBLIC module tool)
target_link_libraries(linnos_checked PUBLIC ouroboros::ouroboros ouro_warnings)

add_executable(ouro-linnos tool/main.cpp tool/mapper.cpp)
target_link_libraries(ouro-linnos PRIVATE linnos_checked)
install(TARGETS ouro-linnos)
