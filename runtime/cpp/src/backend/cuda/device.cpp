#include "backend/cuda/device.h"

#include <algorithm>
#include <limits>
#include <string>

#include "backend/cuda/image.h"
#include "backend/library.h"
#include "error.h"

namespace ouro::cuda {

// Freeing needs the context too, and has nobody to report to.
template <class Resource, class Free>
Held<Resource> Device::hold(Resource* resource, Free free) const {
  return {resource, [this, free](Resource* held) {
            if (api_.cuCtxPushCurrent_v2(context_.get()) != kSuccess) return;
            free(held);
            Context popped = nullptr;
            api_.cuCtxPopCurrent_v2(&popped);
          }};
}

Device::Device(std::uint32_t ordinal)
    : ordinal_(
          static_cast<int>(std::min<std::uint32_t>(ordinal, std::numeric_limits<int>::max()))) {
  if (kernel_image() == nullptr) {
    throw Error(OURO_ERROR_UNSUPPORTED,
                "this runtime was built without its kernels; build it again with nvcc on the PATH");
  }
  const Library library("libcuda.so.1", "it needs an NVIDIA GPU and its driver");
#define OURO_FIND(name, ...) library.find(#name, api_.name);
  OURO_CUDA_FUNCTIONS(OURO_FIND)
#undef OURO_FIND
  check(api_.cuInit(0), "start the driver");
  int device = 0;
  check(api_.cuDeviceGet(&device, ordinal_), ("find GPU " + std::to_string(ordinal)).c_str());
  check(api_.cuDeviceGetAttribute(&multiprocessors_, kMultiprocessorCount, device),
        "query the GPU");
  Context context = nullptr;
  check(api_.cuDevicePrimaryCtxRetain(&context, device), "open the GPU");
  context_ = {context, [this, device](Context) { api_.cuDevicePrimaryCtxRelease_v2(device); }};

  const Scope scope(*this);
  Module module = nullptr;
  check(api_.cuModuleLoadData(&module, kernel_image()),
        "load the kernels (they need compute capability 7.5, and a driver as new as the nvcc that "
        "built them)");
  module_ = hold(module, api_.cuModuleUnload);
}

Device::Scope::Scope(const Device& device) : api_(device.api_) {
  device.check(api_.cuCtxPushCurrent_v2(device.context_.get()), "use the GPU");
}

Device::Scope::~Scope() {
  Context popped = nullptr;
  api_.cuCtxPopCurrent_v2(&popped);
}

void Device::check(Result result, const char* doing) const {
  if (result == kSuccess) return;
  const char* reason = nullptr;
  api_.cuGetErrorString(result, &reason);
  throw Error(result == kOutOfMemory ? OURO_ERROR_MEMORY : OURO_ERROR_BACKEND,
              std::string("cannot ") + doing + ": " + (reason != nullptr ? reason : "unknown") +
                  " (CUDA error " + std::to_string(result) + ")");
}

Device::Launcher Device::launcher(const char* kernel, unsigned threads,
                                  unsigned shared_bytes) const {
  Function function = nullptr;
  check(api_.cuModuleGetFunction(&function, module_.get(), kernel), "find a kernel");
  int blocks = 0;
  check(api_.cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, function,
                                                         static_cast<int>(threads), shared_bytes),
        "size a kernel");
  const int resident = std::max(blocks * multiprocessors_, 1);
  return {function, threads, shared_bytes, static_cast<unsigned>(resident)};
}

Held<CUstream_st> Device::new_stream() const {
  Stream stream = nullptr;
  check(api_.cuStreamCreate(&stream, kNonBlockingStream), "make a stream");
  return hold(stream, api_.cuStreamDestroy_v2);
}

Held<void> Device::allocate_bytes(std::size_t bytes) const {
  Address address = 0;
  check(api_.cuMemAlloc_v2(&address, bytes), "allocate on the GPU");
  // NOLINTNEXTLINE(performance-no-int-to-ptr): kernels take the address as a pointer.
  void* const memory = reinterpret_cast<void*>(static_cast<std::uintptr_t>(address));
  return hold(memory, [this](void* held) { api_.cuMemFree_v2(address_of(held)); });
}

// Pinned host memory has a device too: the one that it was registered with. So the type decides.
bool Device::owns(const void* array, std::size_t bytes) const {
  const auto has = [&](Address address, int attribute, int wanted) {
    int value = -1;
    const Result result = api_.cuPointerGetAttribute(&value, attribute, address);
    if (result != kInvalidValue) check(result, "look up an address");
    return result == kSuccess && value == wanted;
  };
  const auto is_ours = [&](Address address) {
    return has(address, kMemoryTypeOfPointer, kDeviceMemory) &&
           has(address, kDeviceOfPointer, ordinal_);
  };
  return is_ours(address_of(array)) && is_ours(address_of(array) + bytes - 1);
}

void Device::launch(const Launcher& launcher, unsigned blocks, void* argument,
                    Stream stream) const {
  check(api_.cuLaunchKernel(launcher.function, blocks, 1, 1, launcher.threads, 1, 1,
                            launcher.shared_bytes, stream, &argument, nullptr),
        "launch a kernel");
}

void Device::set_all_bits(void* to, std::size_t bytes, Stream stream) const {
  check(api_.cuMemsetD8Async(address_of(to), 0xFF, bytes, stream), "write to the GPU");
}

void Device::upload(void* to, const void* from, std::size_t bytes, Stream stream) const {
  check(api_.cuMemcpyHtoDAsync_v2(address_of(to), from, bytes, stream), "copy to the GPU");
  check(api_.cuStreamSynchronize(stream), "wait for the GPU");
}

void Device::download(void* to, const void* from, std::size_t bytes, Stream stream) const {
  check(api_.cuMemcpyDtoHAsync_v2(to, address_of(from), bytes, stream), "copy from the GPU");
  check(api_.cuStreamSynchronize(stream), "wait for the GPU");
}

}  // namespace ouro::cuda
