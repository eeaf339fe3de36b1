# Inference and the C API, on top of the checker. The back ends open their vendors' libraries at run
# time, so none is needed to build or link.
ouro_part(ouro_inference src
  api box_union counters intake lookup model parts samples slot structure_requirement tally
  backend/admission backend/backend backend/guarded backend/library backend/probes backend/reference
  backend/cuda/backend backend/cuda/device backend/cuda/layout backend/cuda/program
  backend/onnx/backend backend/onnx/graph backend/onnx/runtime
  infer/engine infer/neon infer/pack infer/pack_bits infer/pool infer/scalar
  integer/engine integer/pack)
ouro_list_curves(computed_curves.h infer/curves)
target_sources(ouro_inference INTERFACE $<TARGET_OBJECTS:ouro_checker>)
target_link_libraries(ouro_inference PUBLIC ouro_checker Threads::Threads ${CMAKE_DL_LIBS})
include(src/backend/cuda/kernels.cmake)

# The index, the map and the filter ship in the same libraries. They see only the public headers.
ouro_part(ouro_structures structures
  filter/api filter/contents filter/filling filter/filter filter/keys filter/plain filter/portable
  filter/queries filter/sample filter/scorer filter/spec
  index/api index/check index/contents index/fit index/index index/numbers index/portable
  index/texts map/api map/map common/writing)
target_include_directories(ouro_structures PUBLIC structures)

# Only a kernel's file gets instruction-set flags, and its caller asks the CPU first. NEON needs no
# flag, and its file is empty on other CPUs.
function(ouro_x86_kernel target source)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|amd64|AMD64)$" AND CMAKE_SIZEOF_VOID_P EQUAL 8)
    target_sources(${target} PRIVATE ${source})
    target_compile_definitions(${target} PRIVATE OURO_X86_KERNELS)
    set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS "${ARGN}")
  endif()
endfunction()
ouro_x86_kernel(ouro_inference src/infer/avx2.cpp -mavx2 -mfma)
ouro_x86_kernel(ouro_inference src/infer/avx512.cpp -mavx512f -mfma -falign-loops=64)
ouro_x86_kernel(ouro_inference src/integer/avx2.cpp -mavx2)
ouro_x86_kernel(ouro_inference src/integer/avx512.cpp -mavx512f)
ouro_x86_kernel(ouro_structures structures/filter/avx2.cpp -mavx2)
ouro_x86_kernel(ouro_structures structures/index/avx2.cpp -mavx2 -mbmi2 -mpopcnt)
ouro_x86_kernel(ouro_structures structures/index/avx512.cpp -mavx512f -mbmi2 -mpopcnt)

# GCC's first scheduling pass moves loads so far ahead that sums no longer fit in the registers.
set_source_files_properties(src/infer/neon.cpp
  PROPERTIES COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>)
