// The part of CUDA's driver interface that we call, so that nothing links to it.
// tests/backend/cuda_abi_test.cpp holds this file against the real header.
#pragma once

#include <cstddef>

struct CUctx_st;
struct CUfunc_st;
struct CUmod_st;
struct CUstream_st;

namespace ouro::cuda {

using Result = int;
using Address = unsigned long long;
using Context = CUctx_st*;
using Function = CUfunc_st*;
using Module = CUmod_st*;
using Stream = CUstream_st*;

constexpr Result kSuccess = 0;
constexpr Result kInvalidValue = 1;
constexpr Result kOutOfMemory = 2;
constexpr int kMultiprocessorCount = 16;    // An attribute of a device.
constexpr int kMemoryTypeOfPointer = 2;     // An attribute of a pointer,
constexpr int kDeviceOfPointer = 9;         // and another.
constexpr int kDeviceMemory = 2;            // A memory type. Managed memory has it too.
constexpr unsigned kNonBlockingStream = 1;  // It does not wait for the default stream.

// Each symbol and its parameters.
#define OURO_CUDA_FUNCTIONS(X)                                                            \
  X(cuInit, unsigned)                                                                     \
  X(cuGetErrorString, Result, const char**)                                               \
  X(cuDeviceGet, int*, int)                                                               \
  X(cuDeviceGetAttribute, int*, int, int)                                                 \
  X(cuDevicePrimaryCtxRetain, Context*, int)                                              \
  X(cuDevicePrimaryCtxRelease_v2, int)                                                    \
  X(cuCtxPushCurrent_v2, Context)                                                         \
  X(cuCtxPopCurrent_v2, Context*)                                                         \
  X(cuModuleLoadData, Module*, const void*)                                               \
  X(cuModuleUnload, Module)                                                               \
  X(cuModuleGetFunction, Function*, Module, const char*)                                  \
  X(cuOccupancyMaxActiveBlocksPerMultiprocessor, int*, Function, int, std::size_t)        \
  X(cuMemAlloc_v2, Address*, std::size_t)                                                 \
  X(cuMemFree_v2, Address)                                                                \
  X(cuPointerGetAttribute, void*, int, Address)                                           \
  X(cuStreamCreate, Stream*, unsigned)                                                    \
  X(cuStreamDestroy_v2, Stream)                                                           \
  X(cuStreamSynchronize, Stream)                                                          \
  X(cuMemcpyHtoDAsync_v2, Address, const void*, std::size_t, Stream)                      \
  X(cuMemcpyDtoHAsync_v2, void*, Address, std::size_t, Stream)                            \
  X(cuMemsetD8Async, Address, unsigned char, std::size_t, Stream)                         \
  X(cuLaunchKernel, Function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
    unsigned, Stream, void**, void**)

struct Api {
#define OURO_MEMBER(name, ...) Result (*name)(__VA_ARGS__);  // NOLINT(bugprone-macro-parentheses)
  OURO_CUDA_FUNCTIONS(OURO_MEMBER)
#undef OURO_MEMBER
};

}  // namespace ouro::cuda
