#include "mock_driver.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <mutex>
#include <type_traits>
#include <vector>

#include "backend/cuda/abi.h"
#include "backend/cuda/guard_kernel.h"
#include "backend/cuda/register_kernel.h"
#include "backend/cuda/tile_kernel.h"

using namespace ouro::cuda;
using std::size_t;

namespace {

struct HostBlock {
  unsigned index;
  unsigned count;
  unsigned threads;
  void* shared;

  // Blocks differ in their order of threads, so that a missing barrier shows.
  template <class Work>
  void each_thread(Work work) const {
    for (unsigned t = 0; t < threads; ++t) work(index % 2 == 0 ? t : threads - 1 - t);
  }
  static void lower(Verdict* verdict, Verdict value) { *verdict = std::min(*verdict, value); }
};

}  // namespace

struct CUctx_st {};
struct CUmod_st {};
struct CUfunc_st {
  const char* name;
  unsigned max_threads;
  void (*run)(const HostBlock&, const Job&);
};
struct CUstream_st {
  std::vector<std::function<void()>> queued;
};

namespace {

constexpr int kDevices = 2, kMultiprocessors = 3, kHostMemory = 1;
constexpr Address kDeviceBit = Address{1} << 62U;  // No host address has it.

CUfunc_st kernels[] = {{"ouro_guard", kMaxThreads, guard_rows},
                       {"ouro_registers", kRegisterThreads, forward_in_registers},
                       {"ouro_tiles_16", kMaxThreads, forward_in_tiles<16>},
                       {"ouro_tiles_4", kMaxThreads, forward_in_tiles<4>},
                       {"ouro_tiles_1", kMaxThreads, forward_in_tiles<1>}};

struct Allocation {
  size_t bytes;
  int device;
};

mock::State state;
std::mutex mutex;
CUctx_st contexts[kDevices];
int retained[kDevices];
CUstream_st default_stream;
std::map<Address, Allocation> allocations, pinned;
thread_local std::vector<Context> current;

void require(bool holds, const char* rule) {
  if (holds) return;
  std::fprintf(stderr, "mock driver: %s\n", rule);
  std::abort();
}

int current_device() {
  require(!current.empty(), "no context is current");
  const auto device = static_cast<int>(current.back() - contexts);
  require(retained[device] > 0, "the context was released");
  return device;
}

const Allocation* allocation_at(Address address, size_t bytes,
                                const std::map<Address, Allocation>& among = allocations) {
  auto after = among.upper_bound(address);
  if (after == among.begin()) return nullptr;
  --after;
  return address + bytes <= after->first + after->second.bytes ? &after->second : nullptr;
}

void* on_host(Address address, size_t bytes) {
  require(allocation_at(address, bytes) != nullptr, "an address is outside the device's memory");
  return reinterpret_cast<void*>(address & ~kDeviceBit);  // NOLINT(performance-no-int-to-ptr)
}

template <class Element>
void translate(Element*& pointer, size_t count) {
  const auto address = reinterpret_cast<std::uintptr_t>(pointer);
  pointer = static_cast<Element*>(on_host(address, count * sizeof(Element)));
}

void run_grid(const CUfunc_st& kernel, unsigned blocks, unsigned threads, unsigned shared_bytes,
              Job job) {
  translate(job.rules, job.inputs);
  translate(job.layers, job.layer_count);
  translate(job.parameters, job.quads);
  translate(job.in, job.rows * job.inputs);
  translate(job.out, job.rows * job.outputs);
  if (job.verdict != nullptr) translate(job.verdict, 1);
  const bool guard = &kernel == kernels;
  if (guard && state.skip_guard) return;
  std::vector<unsigned char> shared(shared_bytes);
  for (unsigned index = blocks; index-- > 0;) {
    std::fill(shared.begin(), shared.end(), 0xFF);
    kernel.run({index, blocks, threads, shared.data()}, job);
  }
  if (guard) return;
  state.last_kernel = kernel.name;
  if (state.spoil_answers) *reinterpret_cast<char*>(job.out + job.rows * job.outputs - 1) ^= 1;
}

// Calls that give something back never fail.
template <class Work>
Result sure(Work work) {
  const std::lock_guard lock(mutex);
  work();
  return kSuccess;
}

template <class Work>
Result call(Work work) {
  const std::lock_guard lock(mutex);
  if (state.fail_call > 0 && --state.fail_call == 0) return state.failure;
  if constexpr (std::is_void_v<decltype(work())>) {
    work();
    return kSuccess;
  } else {
    return work();
  }
}

void count_object(int change) {
  current_device();
  state.live_objects += change;
}

Result enqueue(Stream stream, const std::function<void()>& work) {
  return call([&] {
    current_device();
    (stream != nullptr ? *stream : default_stream).queued.push_back(work);
  });
}

}  // namespace

extern "C" {

mock::State* mock_driver_state() { return &state; }

Result cuInit(unsigned) {
  return call([] {});
}

Result cuGetErrorString(Result result, const char** text) {
  *text = result == 101 ? "invalid device ordinal" : "as arranged";
  return kSuccess;
}

Result cuDeviceGet(int* device, int ordinal) {
  return call([&] { return (*device = ordinal) < kDevices ? kSuccess : 101; });
}

Result cuDeviceGetAttribute(int* value, int attribute, int) {
  require(attribute == kMultiprocessorCount, "an unknown attribute");
  return call([&] { *value = kMultiprocessors; });
}

Result cuDevicePrimaryCtxRetain(Context* context, int device) {
  return call([&] {
    *context = &contexts[device];
    ++retained[device];
    ++state.live_objects;
  });
}

Result cuDevicePrimaryCtxRelease_v2(int device) {
  return sure([&] {
    require(--retained[device] >= 0, "a context is released too often");
    --state.live_objects;
  });
}

Result cuCtxPushCurrent_v2(Context context) {
  return sure([&] {
    current.push_back(context);
    count_object(1);
  });
}

Result cuCtxPopCurrent_v2(Context* context) {
  return sure([&] {
    count_object(-1);
    *context = current.back();
    current.pop_back();
  });
}

Result cuModuleLoadData(Module* module, const void* image) {
  require(std::memcmp(image, "\x50\xED\x55\xBA", 4) == 0, "the image is no fat binary");
  return call([&] {
    count_object(1);
    *module = new CUmod_st;
  });
}

Result cuModuleUnload(Module module) {
  return sure([&] {
    count_object(-1);
    delete module;
  });
}

Result cuModuleGetFunction(Function* function, Module, const char* name) {
  return call([&] {
    *function = std::find_if(std::begin(kernels), std::end(kernels), [&](const CUfunc_st& each) {
      return std::strcmp(each.name, name) == 0;
    });
    require(*function != std::end(kernels), "an unknown kernel");
  });
}

Result cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, Function, int, size_t) {
  return call([&] { *blocks = 1; });
}

Result cuMemAlloc_v2(Address* address, size_t bytes) {
  require(bytes > 0, "an empty allocation");
  return call([&] {
    count_object(1);
    *address = reinterpret_cast<std::uintptr_t>(std::memset(operator new(bytes), 0xFF, bytes));
    allocations[*address |= kDeviceBit] = {bytes, current_device()};
  });
}

Result cuMemFree_v2(Address address) {
  return sure([&] {
    count_object(-1);
    operator delete(on_host(address, 1));
    require(allocations.erase(address) == 1, "that was not allocated");
  });
}

Result cuMemHostRegister_v2(void* memory, size_t bytes, unsigned) {
  return sure([&] {
    pinned[reinterpret_cast<std::uintptr_t>(memory)] = {bytes, current_device()};
  });
}

Result cuMemHostUnregister(void* memory) {
  return sure([&] { pinned.erase(reinterpret_cast<std::uintptr_t>(memory)); });
}

Result cuPointerGetAttribute(void* value, int attribute, Address address) {
  require(attribute == kDeviceOfPointer || attribute == kMemoryTypeOfPointer,
          "an unknown attribute");
  return call([&] {
    const bool on_device = (address & kDeviceBit) != 0;
    const Allocation* allocation = allocation_at(address, 1, on_device ? allocations : pinned);
    if (allocation == nullptr) return kInvalidValue;
    const int type = on_device ? kDeviceMemory : kHostMemory;
    *static_cast<int*>(value) = attribute == kDeviceOfPointer ? allocation->device : type;
    return kSuccess;
  });
}

Result cuStreamCreate(Stream* stream, unsigned) {
  return call([&] {
    count_object(1);
    *stream = new CUstream_st;
  });
}

Result cuStreamDestroy_v2(Stream stream) {
  return sure([&] {
    count_object(-1);
    require(stream->queued.empty(), "work was left in a stream");
    delete stream;
  });
}

// A real one reports the failure of work that has ended.
Result cuStreamSynchronize(Stream stream) {
  sure([&] {
    current_device();
    auto& queued = (stream != nullptr ? *stream : default_stream).queued;
    for (const auto& work : queued) work();
    queued.clear();
  });
  return call([] {});
}

Result cuMemcpyHtoDAsync_v2(Address to, const void* from, size_t bytes, Stream stream) {
  return enqueue(stream, [=] { std::memcpy(on_host(to, bytes), from, bytes); });
}

Result cuMemcpyDtoHAsync_v2(void* to, Address from, size_t bytes, Stream stream) {
  return enqueue(stream, [=] { std::memcpy(to, on_host(from, bytes), bytes); });
}

Result cuMemsetD8Async(Address to, unsigned char value, size_t bytes, Stream stream) {
  return enqueue(stream, [=] { std::memset(on_host(to, bytes), value, bytes); });
}

Result cuLaunchKernel(Function kernel, unsigned blocks, unsigned grid_y, unsigned grid_z,
                      unsigned threads, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                      Stream stream, void** arguments, void** extra) {
  require(blocks > 0 && grid_y * grid_z * block_y * block_z == 1 && extra == nullptr, "a bad grid");
  require(threads > 0 && threads <= kernel->max_threads && shared_bytes <= 49152, "a bad block");
  const Job job = *static_cast<const Job*>(arguments[0]);
  return enqueue(stream, [=] { run_grid(*kernel, blocks, threads, shared_bytes, job); });
}

}  // extern "C"

#define OURO_SAME_TYPE(name, ...) \
  static_assert(std::is_same_v<decltype(&(name)), decltype(Api::name)>);
OURO_CUDA_FUNCTIONS(OURO_SAME_TYPE)
