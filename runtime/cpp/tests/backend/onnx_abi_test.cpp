// Holds backend/onnx/abi.h against ONNX Runtime's own header, if the build found one.
#include "same_abi.h"

#if __has_include(<onnxruntime_c_api.h>)
#include <onnxruntime_c_api.h>

#include "../expect.h"
#include "backend/onnx/abi.h"

#define EXPECT_MEMBER(Ours, Theirs, name)                 \
  EXPECT(offsetof(Ours, name) == offsetof(Theirs, name)); \
  EXPECT(called_alike(decltype(Ours::name){}, decltype(Theirs::name){}))
#define EXPECT_ENTRY(name) EXPECT_MEMBER(Api, OrtApi, name)

int main() {
  using namespace ouro::onnx;
  EXPECT_ENTRY(GetErrorMessage);
  EXPECT_ENTRY(CreateEnv);
  EXPECT_ENTRY(DisableTelemetryEvents);
  EXPECT_ENTRY(CreateSessionFromArray);
  EXPECT_ENTRY(Run);
  EXPECT_ENTRY(CreateSessionOptions);
  EXPECT_ENTRY(SetSessionLogSeverityLevel);
  EXPECT_ENTRY(SetSessionGraphOptimizationLevel);
  EXPECT_ENTRY(SetIntraOpNumThreads);
  EXPECT_ENTRY(CreateTensorWithDataAsOrtValue);
  EXPECT_ENTRY(GetTensorMutableData);
  EXPECT_ENTRY(GetTensorElementType);
  EXPECT_ENTRY(GetTensorShapeElementCount);
  EXPECT_ENTRY(GetTensorTypeAndShape);
  EXPECT_ENTRY(ReleaseTensorTypeAndShapeInfo);
  EXPECT_ENTRY(CreateCpuMemoryInfo);
  EXPECT_ENTRY(ReleaseStatus);
  EXPECT_ENTRY(ReleaseMemoryInfo);
  EXPECT_ENTRY(ReleaseSession);
  EXPECT_ENTRY(ReleaseValue);
  EXPECT_ENTRY(ReleaseSessionOptions);
  EXPECT_ENTRY(AddSessionConfigEntry);
  EXPECT_ENTRY(SessionOptionsAppendExecutionProvider_TensorRT_V2);
  EXPECT_ENTRY(CreateTensorRTProviderOptions);
  EXPECT_ENTRY(UpdateTensorRTProviderOptions);
  EXPECT_ENTRY(ReleaseTensorRTProviderOptions);
  EXPECT_ENTRY(SessionOptionsAppendExecutionProvider_CUDA_V2);
  EXPECT_ENTRY(CreateCUDAProviderOptions);
  EXPECT_ENTRY(UpdateCUDAProviderOptions);
  EXPECT_ENTRY(ReleaseCUDAProviderOptions);
  EXPECT_MEMBER(ApiBase, OrtApiBase, GetVersionString);
  EXPECT(offsetof(ApiBase, GetApi) == offsetof(OrtApiBase, GetApi));
  EXPECT(kApiVersion <= ORT_API_VERSION);
  EXPECT(kLogErrors == ORT_LOGGING_LEVEL_ERROR);
  EXPECT(kLogFatal == ORT_LOGGING_LEVEL_FATAL);
  EXPECT(kNoGraphRewrites == ORT_DISABLE_ALL);
  EXPECT(kFloatElements == ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT);
  EXPECT(kAllGraphRewrites == ORT_ENABLE_ALL);
  EXPECT(kHalfElements == ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16);
  EXPECT(kDoubleElements == ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE);
  EXPECT(kDeviceAllocator == OrtDeviceAllocator);
  EXPECT(kDefaultMemory == OrtMemTypeDefault);
  return verdict();
}
#else
int main() { return kSkipped; }
#endif
