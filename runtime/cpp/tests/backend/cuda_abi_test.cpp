// Holds backend/cuda/abi.h against CUDA's own header, if the build found one.
#include "same_abi.h"

#if __has_include(<cuda.h>)
#include <cuda.h>

#include <string_view>

#include "../expect.h"
#include "backend/cuda/abi.h"

// cuda.h makes a name a macro for its successor once there is one, so the name must be no macro.
#define TEXT_OF(name) #name
#define EXPECT_FUNCTION(name, ...)                  \
  EXPECT(std::string_view(#name) == TEXT_OF(name)); \
  EXPECT(called_alike(decltype(Api::name){}, decltype(&(name)){}));

int main() {
  using namespace ouro::cuda;
  OURO_CUDA_FUNCTIONS(EXPECT_FUNCTION)
  EXPECT(kSuccess == CUDA_SUCCESS);
  EXPECT(kInvalidValue == CUDA_ERROR_INVALID_VALUE);
  EXPECT(kOutOfMemory == CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT(kMultiprocessorCount == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  EXPECT(kMemoryTypeOfPointer == CU_POINTER_ATTRIBUTE_MEMORY_TYPE);
  EXPECT(kDeviceMemory == CU_MEMORYTYPE_DEVICE);
  EXPECT(kDeviceOfPointer == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
  EXPECT(kNonBlockingStream == CU_STREAM_NON_BLOCKING);
  return verdict();
}
#else
int main() { return kSkipped; }
#endif
