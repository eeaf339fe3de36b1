# The native parts of the Python package. The runtime alone builds from runtime/cpp.
cmake_minimum_required(VERSION 3.20)
project(ouroboros_python LANGUAGES C CXX)

if(NOT EXISTS ${PROJECT_SOURCE_DIR}/bindings/python/ouroboros/__init__.py)
  message(FATAL_ERROR "bindings/python/ouroboros must be a symbolic link to ../../sdk. "
                      "Clone again with `git clone -c core.symlinks=true`.")
endif()

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

# The package's folder is a prefix for C hosts. Its libraries and _runtime share one set of objects.
set(OURO_INSTALL ON)
set(CMAKE_INSTALL_BINDIR ouroboros/bin)
set(CMAKE_INSTALL_INCLUDEDIR ouroboros/include)
set(CMAKE_INSTALL_LIBDIR ouroboros/lib)
set(CMAKE_PLATFORM_NO_VERSIONED_SONAME ON) # A wheel cannot hold symbolic links.
add_subdirectory(runtime/cpp)

pybind11_add_module(_runtime NO_EXTRAS
  bindings/python/filter.cpp bindings/python/index.cpp bindings/python/joint.cpp
  bindings/python/onnx.cpp bindings/python/runtime.cpp bindings/python/signing.cpp)
target_link_libraries(_runtime PRIVATE ouro_inference ouro_structures ouro_warnings)
if(NOT CMAKE_EXPORT_COMPILE_COMMANDS) # clang-tidy needs a command for each file.
  set_target_properties(_runtime PROPERTIES UNITY_BUILD ON) # pybind11 is slow to compile.
endif()
install(TARGETS _runtime DESTINATION ouroboros)

# The search has bounds of its own, and links nothing of the checker.
pybind11_add_module(_bounds NO_EXTRAS
  sdk/verify/native/ascents.cpp
  sdk/verify/native/attack.cpp
  sdk/verify/native/blocks.cpp
  sdk/verify/native/by_inputs.cpp
  sdk/verify/native/by_neurons.cpp
  sdk/verify/native/cases.cpp
  sdk/verify/native/claims.cpp
  sdk/verify/native/dense.cpp
  sdk/verify/native/dual.cpp
  sdk/verify/native/exact.cpp
  sdk/verify/native/module.cpp
  sdk/verify/native/network.cpp
  sdk/verify/native/prover.cpp
  sdk/verify/native/rates/ascent.cpp
  sdk/verify/native/rates/bindings.cpp
  sdk/verify/native/rates/bound.cpp
  sdk/verify/native/rates/brancher.cpp
  sdk/verify/native/rates/layout.cpp
  sdk/verify/native/rates/ranges.cpp
  sdk/verify/native/rates/tree.cpp
  sdk/verify/native/relaxation.cpp
  sdk/verify/native/rounds.cpp
  sdk/verify/native/slopes.cpp
  sdk/verify/native/sparse.cpp
  sdk/verify/native/splitting.cpp
  sdk/verify/native/tightening.cpp
  sdk/verify/native/trees.cpp
  sdk/verify/native/twins.cpp)
ouro_list_curves(searched_curves.h curves)
target_include_directories(_bounds PRIVATE sdk/native sdk/verify/native ${PROJECT_BINARY_DIR})
target_compile_options(_bounds PRIVATE -fno-fast-math -ffp-contract=fast -fno-math-errno -fno-trapping-math)
find_package(Threads REQUIRED)
target_link_libraries(_bounds PRIVATE ouro_warnings Threads::Threads)
install(TARGETS _bounds DESTINATION ouroboros/verify)

pybind11_add_module(_polynomials NO_EXTRAS sdk/verify/native/polynomials.cpp sdk/verify/native/taylor.cpp)
target_compile_options(_polynomials PRIVATE -fno-fast-math)
target_link_libraries(_polynomials PRIVATE ouro_warnings)
install(TARGETS _polynomials DESTINATION ouroboros/verify)

pybind11_add_module(_descent NO_EXTRAS sdk/train/native/descent.cpp)
target_include_directories(_descent PRIVATE sdk/native)
target_compile_options(_descent PRIVATE -fno-fast-math -ffp-contract=fast -fno-math-errno -fno-trapping-math)
target_link_libraries(_descent PRIVATE ouro_warnings)
install(TARGETS _descent DESTINATION ouroboros/train)

include(CheckSymbolExists)
check_symbol_exists(__GLIBC__ features.h OURO_HAS_GLIBC)
if(OURO_HAS_GLIBC AND CMAKE_SIZEOF_VOID_P EQUAL 8)
  add_subdirectory(integrations/redis_allocator)
endif()
