// The part of ONNX Runtime's C interface that we call, so that the build needs none of its headers.
// Its table of functions only ever grows at the end. tests/backend/onnx_abi_test.cpp holds this
// file against the real header.
#pragma once

#include <cstddef>
#include <cstdint>

struct OrtCUDAProviderOptionsV2;
struct OrtEnv;
struct OrtMemoryInfo;
struct OrtRunOptions;
struct OrtSession;
struct OrtSessionOptions;
struct OrtStatus;
struct OrtTensorTypeAndShapeInfo;
struct OrtTensorRTProviderOptionsV2;
struct OrtValue;

namespace ouro::onnx {

constexpr std::uint32_t kApiVersion = 18;  // Of release 1.18.

constexpr int kLogErrors = 3;
constexpr int kLogFatal = 4;
constexpr int kNoGraphRewrites = 0;
constexpr int kAllGraphRewrites = 99;
constexpr int kFloatElements = 1;
constexpr int kInt32Elements = 6;
constexpr int kInt64Elements = 7;
constexpr int kHalfElements = 10;
constexpr int kDoubleElements = 11;
constexpr int kDeviceAllocator = 0;
constexpr int kDefaultMemory = 0;

using Status = OrtStatus*;  // Null for success.
using Strings = const char* const*;
using Unused = void (*)();

template <class Object>
using Release = void (*)(Object*);

// The name of each gap has the index of its first entry.
struct Api {
  Unused gap0[2];
  const char* (*GetErrorMessage)(const OrtStatus*);
  Status (*CreateEnv)(int severity, const char* name, OrtEnv**);
  Unused gap4[2];
  Status (*DisableTelemetryEvents)(const OrtEnv*);
  Unused gap7[1];
  Status (*CreateSessionFromArray)(const OrtEnv*, const void* model, std::size_t bytes,
                                   const OrtSessionOptions*, OrtSession**);
  Status (*Run)(OrtSession*, const OrtRunOptions*, Strings input_names,
                const OrtValue* const* inputs, std::size_t input_count, Strings output_names,
                std::size_t output_count, OrtValue** outputs);
  Status (*CreateSessionOptions)(OrtSessionOptions**);
  Unused gap11[11];
  Status (*SetSessionLogSeverityLevel)(OrtSessionOptions*, int);
  Status (*SetSessionGraphOptimizationLevel)(OrtSessionOptions*, int);
  Status (*SetIntraOpNumThreads)(OrtSessionOptions*, int);
  Unused gap25[24];
  Status (*CreateTensorWithDataAsOrtValue)(const OrtMemoryInfo*, void* data, std::size_t bytes,
                                           const std::int64_t* shape, std::size_t rank, int element,
                                           OrtValue**);
  Unused gap50[1];
  Status (*GetTensorMutableData)(OrtValue*, void** data);
  Unused gap52[8];
  Status (*GetTensorElementType)(const OrtTensorTypeAndShapeInfo*, int* element);
  Unused gap61[3];
  Status (*GetTensorShapeElementCount)(const OrtTensorTypeAndShapeInfo*, std::size_t*);
  Status (*GetTensorTypeAndShape)(const OrtValue*, OrtTensorTypeAndShapeInfo**);
  Unused gap66[3];
  Status (*CreateCpuMemoryInfo)(int allocator, int memory, OrtMemoryInfo**);
  Unused gap70[23];
  Release<OrtStatus> ReleaseStatus;
  Release<OrtMemoryInfo> ReleaseMemoryInfo;
  Release<OrtSession> ReleaseSession;
  Release<OrtValue> ReleaseValue;
  Unused gap97[2];
  Release<OrtTensorTypeAndShapeInfo> ReleaseTensorTypeAndShapeInfo;
  Release<OrtSessionOptions> ReleaseSessionOptions;
  Unused gap101[29];
  Status (*AddSessionConfigEntry)(OrtSessionOptions*, const char* key, const char* value);
  Unused gap131[39];
  Status (*SessionOptionsAppendExecutionProvider_TensorRT_V2)(OrtSessionOptions*,
                                                              const OrtTensorRTProviderOptionsV2*);
  Status (*CreateTensorRTProviderOptions)(OrtTensorRTProviderOptionsV2**);
  Status (*UpdateTensorRTProviderOptions)(OrtTensorRTProviderOptionsV2*, Strings keys,
                                          Strings values, std::size_t count);
  Unused gap173[1];
  Release<OrtTensorRTProviderOptionsV2> ReleaseTensorRTProviderOptions;
  Unused gap175[29];
  Status (*SessionOptionsAppendExecutionProvider_CUDA_V2)(OrtSessionOptions*,
                                                          const OrtCUDAProviderOptionsV2*);
  Status (*CreateCUDAProviderOptions)(OrtCUDAProviderOptionsV2**);
  Status (*UpdateCUDAProviderOptions)(OrtCUDAProviderOptionsV2*, Strings keys, Strings values,
                                      std::size_t count);
  Unused gap207[1];
  Release<OrtCUDAProviderOptionsV2> ReleaseCUDAProviderOptions;
};

// What the library's one entry point, OrtGetApiBase, returns.
struct ApiBase {
  const Api* (*GetApi)(std::uint32_t version);  // Null if the library is older.
  const char* (*GetVersionString)();
};

}  // namespace ouro::onnx
