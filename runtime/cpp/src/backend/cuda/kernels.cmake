# Compiles the CUDA kernels to PTX and embeds it, compressed. Sets OURO_PTX if it does.
set(OURO_CUDA AUTO CACHE STRING "Build the CUDA kernels: ON, OFF, or AUTO wherever nvcc works")

set(cuda_folder ${CMAKE_CURRENT_BINARY_DIR}/cuda)
set(nvcc_flags -std=c++17 -gencode arch=compute_75,code=compute_75)
set(OURO_PTX "")
file(MAKE_DIRECTORY ${cuda_folder})

if(OURO_CUDA AND CMAKE_SIZEOF_VOID_P EQUAL 8)
  find_program(OURO_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda
               PATH_SUFFIXES bin)
  # An nvcc that is too old, or that refuses the host's compiler, must not break the whole build.
  if(OURO_NVCC AND NOT OURO_NVCC STREQUAL OURO_WORKING_NVCC)
    file(WRITE ${cuda_folder}/trial.cu "#include <vector>\n__global__ void trial() {}\n")
    execute_process(COMMAND ${OURO_NVCC} ${nvcc_flags} -ptx trial.cu WORKING_DIRECTORY ${cuda_folder}
                    RESULT_VARIABLE nvcc_failed OUTPUT_QUIET ERROR_VARIABLE nvcc_said)
    if(nvcc_failed)
      message(WARNING "${OURO_NVCC} does not work, so the back end cuda is left out:\n${nvcc_said}")
    else()
      set(OURO_WORKING_NVCC ${OURO_NVCC} CACHE INTERNAL "")
    endif()
  endif()
  if(OURO_NVCC AND OURO_NVCC STREQUAL OURO_WORKING_NVCC)
    set(OURO_PTX ${cuda_folder}/kernels.ptx)
  endif()
endif()

set(cuda_embed ${CMAKE_CURRENT_LIST_DIR}/embed.cmake)
if(OURO_PTX)
  get_filename_component(cuda_root ${CMAKE_CURRENT_LIST_DIR}/../.. ABSOLUTE)
  file(GLOB cuda_headers ${CMAKE_CURRENT_LIST_DIR}/*_kernel.h ${cuda_root}/infer/curves/*.h)
  set(cuda_image ${cuda_folder}/image.cpp)
  add_custom_command(OUTPUT ${cuda_image} BYPRODUCTS ${OURO_PTX} ${cuda_folder}/kernels.fatbin
    COMMAND ${OURO_NVCC} ${nvcc_flags} -ptx --ftz=false --fmad=false -I${cuda_root}
            -I${PROJECT_BINARY_DIR} ${CMAKE_CURRENT_LIST_DIR}/kernels.cu -o ${OURO_PTX}
    COMMAND ${OURO_NVCC} ${nvcc_flags} -fatbin -Xfatbin -compress-all ${OURO_PTX} -o kernels.fatbin
    COMMAND ${CMAKE_COMMAND} -DIMAGE=kernels.fatbin -DSOURCE=${cuda_image} -P ${cuda_embed}
    DEPENDS ${cuda_headers} ${CMAKE_CURRENT_LIST_DIR}/job.h ${CMAKE_CURRENT_LIST_DIR}/steps.h
            ${CMAKE_CURRENT_LIST_DIR}/kernels.cu ${cuda_root}/network.h
            ${cuda_root}/infer/curve.h ${cuda_root}/infer/logistic.h ${cuda_embed}
            ${PROJECT_BINARY_DIR}/listed/computed_curves.h
    WORKING_DIRECTORY ${cuda_folder} COMMENT "Compiling the CUDA kernels" VERBATIM)
elseif(OURO_CUDA AND NOT OURO_CUDA STREQUAL "AUTO")
  message(FATAL_ERROR "OURO_CUDA is ${OURO_CUDA}, but there is no working nvcc. Set OURO_NVCC.")
else()
  set(cuda_image ${cuda_folder}/no_image.cpp)
  add_custom_command(OUTPUT ${cuda_image} DEPENDS ${cuda_embed} VERBATIM
    COMMAND ${CMAKE_COMMAND} -DSOURCE=${cuda_image} -P ${cuda_embed})
endif()
target_sources(ouro_inference PRIVATE ${cuda_image})
