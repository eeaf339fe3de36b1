# cmake -DPTX=file -DNVCC=program -DMOCK=source -P ptx_test.cmake
# What can be learnt about the compiled kernels without a GPU.
cmake_minimum_required(VERSION 3.20)
file(READ ${PTX} ptx)

# Rounding is explicit, so the driver's compiler may not fuse anything, and nothing is flushed.
string(REGEX MATCHALL "[a-z0-9.]+\\.(f16|bf16|tf32|f32|f64)[a-z0-9.]*" used "${ptx}")
list(REMOVE_DUPLICATES used)
if(NOT "fma.rn.f32" IN_LIST used)
  message(FATAL_ERROR "No multiply-add among: ${used}")
endif()
list(FILTER used EXCLUDE REGEX
  "^((fma|add|sub|div|rcp|sqrt)\\.rn|cvt\\.rzi\\.[fs]32|neg|mov|selp|setp\\.[a-z]+|(ld|st)\\.(global|param|shared)(\\.nc)?(\\.v[24])?)\\.f32$")
if(used)
  message(FATAL_ERROR "Arithmetic that docs/internals/inference.md does not have: ${used}")
endif()

# The mock driver runs the kernels by name, so its names must be the real ones.
file(READ ${MOCK} mock)
string(REGEX MATCHALL "\"ouro_[a-z0-9_]+\"" expected "${mock}")
string(REGEX MATCHALL "\\.entry [a-z0-9_]+" entries "${ptx}")
list(TRANSFORM entries REPLACE "\\.entry (.*)" "\"\\1\"")
if(NOT entries STREQUAL expected)
  message(FATAL_ERROR "The kernels are ${entries}, and the mock driver has ${expected}")
endif()

# It assembles, and every array stays in registers.
execute_process(COMMAND ${NVCC} -cubin -arch=sm_80 -Xptxas -v ${PTX} -o ${PTX}.cubin
                ERROR_VARIABLE report OUTPUT_VARIABLE report COMMAND_ERROR_IS_FATAL ANY)
if(ptx MATCHES "\\.local" OR NOT report MATCHES "Used [0-9]+ registers")
  message(FATAL_ERROR "An array is in local memory, or nothing was assembled:\n${report}")
endif()
