option(OURO_GPU_TESTS "Also run cuda_test on a real GPU, and fail without one" OFF)
set(here ${CMAKE_CURRENT_LIST_DIR})

function(ouro_backend_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE ouro_inference ouro_warnings)
  target_compile_options(${name} PRIVATE -fno-fast-math -ffp-contract=off)
endfunction()

# Stands in for a vendor's library. It gets the runtime's headers and sanitizers, but not its code.
function(ouro_stand_in name)
  add_library(${name} MODULE ${here}/${name}.cpp)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_BINARY_DIR})
  target_compile_features(${name} PRIVATE cxx_std_17)
  target_compile_options(${name} PRIVATE -fno-fast-math -ffp-contract=off
    $<TARGET_PROPERTY:ouro_inference,INTERFACE_COMPILE_OPTIONS>)
  target_link_options(${name} PRIVATE $<TARGET_PROPERTY:ouro_inference,INTERFACE_LINK_OPTIONS>)
  target_link_libraries(${name} PRIVATE ouro_warnings Threads::Threads)
endfunction()

ouro_stand_in(fake_onnxruntime)
ouro_backend_program(onnx_test ${here}/onnx_test.cpp small_bundles.cpp)
add_dependencies(onnx_test fake_onnxruntime)
add_test(NAME onnx_test COMMAND onnx_test $<TARGET_FILE:fake_onnxruntime>)

ouro_stand_in(mock_driver)
set_target_properties(mock_driver PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/mock)
ouro_backend_program(cuda_test ${here}/cuda_test.cpp small_bundles.cpp)
add_dependencies(cuda_test mock_driver)
add_test(NAME cuda_test COMMAND cuda_test)
set_tests_properties(cuda_test PROPERTIES
  ENVIRONMENT "LD_LIBRARY_PATH=$<TARGET_FILE_DIR:mock_driver>:$ENV{LD_LIBRARY_PATH}")
if(OURO_GPU_TESTS)
  add_test(NAME cuda_gpu_test COMMAND cuda_test gpu)
endif()
if(OURO_PTX)
  add_test(NAME cuda_ptx_test COMMAND ${CMAKE_COMMAND} -DPTX=${OURO_PTX} -DNVCC=${OURO_NVCC}
    -DMOCK=${here}/mock_driver.cpp -P ${here}/ptx_test.cmake)
endif()

# These two are skipped where the vendor's header is not found.
find_path(OURO_onnx_INCLUDE onnxruntime_c_api.h HINTS ENV ONNXRUNTIME_ROOT ENV CONDA_PREFIX
  PATH_SUFFIXES include include/onnxruntime include/onnxruntime/core/session)
get_filename_component(nvcc_folder "${OURO_NVCC}" DIRECTORY)
find_path(OURO_cuda_INCLUDE cuda.h HINTS ${nvcc_folder}/.. PATHS /usr/local/cuda PATH_SUFFIXES include)
foreach(vendor onnx cuda)
  add_executable(${vendor}_abi_test ${here}/${vendor}_abi_test.cpp)
  target_compile_features(${vendor}_abi_test PRIVATE cxx_std_17)
  target_include_directories(${vendor}_abi_test PRIVATE ${PROJECT_SOURCE_DIR}/src)
  if(OURO_${vendor}_INCLUDE)
    target_include_directories(${vendor}_abi_test SYSTEM PRIVATE ${OURO_${vendor}_INCLUDE})
  endif()
  target_link_libraries(${vendor}_abi_test PRIVATE ouro_warnings)
  add_test(NAME ${vendor}_abi_test COMMAND ${vendor}_abi_test)
  set_tests_properties(${vendor}_abi_test PROPERTIES SKIP_RETURN_CODE 77)
endforeach()

# Not a test by itself: tests/bundles/test_backends.py hands what it prints to other readers of ONNX.
ouro_backend_program(write_graph ${here}/write_graph.cpp)
