# Plain executables that fail by their exit status. Run them with ctest.
find_package(Threads REQUIRED)

function(ouro_test name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE ouro_inference ouro_warnings Threads::Threads)
  target_compile_options(${name} PRIVATE -fno-fast-math -ffp-contract=off)
  set_target_properties(${name} PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
  add_test(NAME ${name} COMMAND ${name})
endfunction()

# Through the public headers. Its argument is the folder of the bundles that earlier releases wrote.
function(ouro_public_test name)
  add_executable(${name} ${ARGN})
  target_compile_features(${name} PRIVATE cxx_std_17)
  target_include_directories(${name} PRIVATE ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  target_link_libraries(${name} PRIVATE ouroboros ouro_warnings)
  add_test(NAME ${name}
    COMMAND ${name} ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../../../tests/compatibility)
endfunction()

ouro_public_test(filter_test filter_test.cpp)
ouro_public_test(index_build_test index_build_test.cpp)
ouro_public_test(index_test index_test.cpp)
ouro_public_test(map_test map_test.cpp)
ouro_test(activation_test activation_test.cpp)
ouro_test(api_test api_test.c small_bundles.cpp)
ouro_test(counts_test counts_test.cpp small_bundles.cpp)
ouro_test(decimal_test decimal_test.cpp)
ouro_test(elementary_test elementary_test.cpp)
ouro_test(float_mode_test float_mode_test.cpp small_bundles.cpp)
ouro_test(fused_test fused_test.cpp)
ouro_test(infer_test infer_test.cpp)
ouro_test(integer_layers_test integer_layers_test.cpp)
ouro_test(integer_test integer_test.c small_bundles.cpp)
ouro_test(lookup_test lookup_test.cpp)
ouro_test(rounding_test rounding_test.cpp)
ouro_test(sha256_test sha256_test.cpp)
ouro_test(sine_test sine_test.cpp)
ouro_test(slot_test slot_test.cpp small_bundles.cpp)
if(NOT CMAKE_CROSSCOMPILING) # It would take minutes under an emulator.
  ouro_test(smooth_test smooth_test.cpp)
endif()
ouro_test(threads_test threads_test.cpp small_bundles.cpp)

ouro_public_test(no_sodium_test no_sodium_test.cpp small_bundles.cpp ../src/bundle/sodium.cpp)
target_compile_definitions(no_sodium_test PRIVATE OURO_SODIUM_NAMES=)
target_include_directories(no_sodium_test PRIVATE ../src ${PROJECT_BINARY_DIR})
ouro_public_test(sodium_abi_test sodium_abi_test.cpp)
target_include_directories(sodium_abi_test PRIVATE ../src)
set_tests_properties(sodium_abi_test PROPERTIES SKIP_RETURN_CODE 77)

include(backend/tests.cmake OPTIONAL)

# Not a test by itself: tests/checker feeds it damaged and forged bundles.
add_executable(load_each load_each.cpp)
target_compile_features(load_each PRIVATE cxx_std_17)
target_link_libraries(load_each PRIVATE ouroboros ouro_warnings)

# Without OURO_FUZZ it has no `main`, and is only there for clang-tidy to find its flags.
add_executable(fuzz_bundle EXCLUDE_FROM_ALL fuzz_bundle.cpp)
target_compile_features(fuzz_bundle PRIVATE cxx_std_17)
target_link_libraries(fuzz_bundle PRIVATE ouroboros ouro_warnings $<$<BOOL:${OURO_FUZZ}>:-fsanitize=fuzzer>)
