# The inference engine. Only the kernel files get instruction-set flags; engine.cpp asks the CPU
# before it calls into them. NEON needs no flag, and its file is empty on other CPUs.
target_sources(ouro_objects PRIVATE
  ${CMAKE_CURRENT_LIST_DIR}/engine.cpp
  ${CMAKE_CURRENT_LIST_DIR}/neon.cpp
  ${CMAKE_CURRENT_LIST_DIR}/pack.cpp
  ${CMAKE_CURRENT_LIST_DIR}/pack_bits.cpp
  ${CMAKE_CURRENT_LIST_DIR}/pool.cpp
  ${CMAKE_CURRENT_LIST_DIR}/scalar.cpp)

# GCC's first scheduling pass moves loads so far ahead that sums no longer fit in the registers.
set_source_files_properties(${CMAKE_CURRENT_LIST_DIR}/neon.cpp
  PROPERTIES COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|amd64|AMD64)$" AND CMAKE_SIZEOF_VOID_P EQUAL 8)
  target_sources(ouro_objects PRIVATE
    ${CMAKE_CURRENT_LIST_DIR}/avx2.cpp
    ${CMAKE_CURRENT_LIST_DIR}/avx512.cpp)
  set_source_files_properties(${CMAKE_CURRENT_LIST_DIR}/avx2.cpp
    PROPERTIES COMPILE_OPTIONS "-mavx2;-mfma")
  set_source_files_properties(${CMAKE_CURRENT_LIST_DIR}/avx512.cpp
    PROPERTIES COMPILE_OPTIONS "-mavx512f;-mfma")
  set_source_files_properties(${CMAKE_CURRENT_LIST_DIR}/engine.cpp
    PROPERTIES COMPILE_DEFINITIONS OURO_X86_KERNELS)
endif()
