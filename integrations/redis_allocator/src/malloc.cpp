// The functions that replace glibc's. Where the standards leave a choice, they choose as it does.
#include <malloc.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "process.h"

namespace ouro::allocator {
namespace {

// Must be expanded in the exported function itself.
#define OURO_THIS_CALL \
  Call { address_of(__builtin_return_address(0)), address_of(__builtin_dwarf_cfa()) }

[[gnu::noinline]] unsigned predict_slowly(Predictor& own, Call call, unsigned size_bits) {
  const OwnWork working;
  return own.predict(call, size_bits);
}

[[gnu::always_inline]] inline unsigned predict(Call call, std::size_t size) {
  Predictor* own = predictor.load(std::memory_order_acquire);
  if (own == nullptr || size > kHugePage || OwnWork::going_on) return kLong;
  const unsigned lifetime = own->recall(call, bits_for(size));
  return lifetime != kLifetimes ? lifetime : predict_slowly(*own, call, bits_for(size));
}

Tracer* tracing() {
  Tracer* own = tracer.load(std::memory_order_acquire);
  return own == nullptr || OwnWork::going_on ? nullptr : own;
}

[[gnu::noinline]] void trace_birth(Tracer& own, void* object, std::size_t size, Call call) {
  if (!own.draws()) return;
  const OwnWork working;
  own.born(object, size, call);
}

[[gnu::noinline]] void trace_death(Tracer& own, void* object) {
  if (!own.may_follow(object)) return;
  const OwnWork working;
  own.died(own.forget(object));
}

void* failed(int reason) {
  errno = reason;
  return nullptr;
}

[[gnu::always_inline]] inline void* served(void* object, std::size_t size, Call call) {
  if (object == nullptr) return failed(ENOMEM);
  if (Tracer* own = tracing()) trace_birth(*own, object, size, call);
  return object;
}

[[gnu::always_inline]] inline void* allocate(std::size_t size, Call call) {
  const unsigned lifetime = predict(call, size);
  return served(heap.allocate(size, lifetime, own_arena()), size, call);
}

[[gnu::always_inline]] inline void release(void* object) {
  if (object == nullptr) return;
  if (Tracer* own = tracing()) trace_death(*own, object);
  heap.release(object);
}

void* allocate_aligned(std::size_t size, std::size_t alignment, Call call) {
  const unsigned lifetime = predict(call, size);
  return served(heap.allocate_aligned(size, alignment, lifetime, own_arena()), size, call);
}

// An object that grows or shrinks stays the same object, for the trace as for its class.
void* resize(void* object, std::size_t size, Call call) {
  if (object == nullptr) return allocate(size, call);
  if (size == 0) {
    release(object);
    return nullptr;
  }
  void* moved = nullptr;
  if (Tracer* own = tracing(); own != nullptr && own->may_follow(object)) {
    const OwnWork working;
    const std::uint64_t number = own->forget(object);
    moved = heap.resize(object, size, own_arena());
    own->follow(moved != nullptr ? moved : object, number);
  } else {
    moved = heap.resize(object, size, own_arena());
  }
  return moved != nullptr ? moved : failed(ENOMEM);
}

bool is_power_of_two(std::size_t number) { return number != 0 && (number & (number - 1)) == 0; }

}  // namespace
}  // namespace ouro::allocator

using namespace ouro::allocator;

// glibc's headers name the parameters in their own way.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility push(default)
extern "C" {

void* malloc(std::size_t size) noexcept { return allocate(size, OURO_THIS_CALL); }

void free(void* object) noexcept { release(object); }

void* calloc(std::size_t count, std::size_t each) noexcept {
  std::size_t size = 0;
  if (__builtin_mul_overflow(count, each, &size)) return failed(ENOMEM);
  const Call call = OURO_THIS_CALL;
  const unsigned lifetime = predict(call, size);
  return served(heap.allocate_zeroed(size, lifetime, own_arena()), size, call);
}

void* realloc(void* object, std::size_t size) noexcept {
  return resize(object, size, OURO_THIS_CALL);
}

void* reallocarray(void* object, std::size_t count, std::size_t each) noexcept {
  std::size_t size = 0;
  if (__builtin_mul_overflow(count, each, &size)) return failed(ENOMEM);
  return resize(object, size, OURO_THIS_CALL);
}

int posix_memalign(void** result, std::size_t alignment, std::size_t size) noexcept {
  if (!is_power_of_two(alignment) || alignment < sizeof(void*)) return EINVAL;
  const KeptErrno kept;
  void* object = allocate_aligned(size, alignment, OURO_THIS_CALL);
  if (object == nullptr) return ENOMEM;
  *result = object;
  return 0;
}

void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  if (!is_power_of_two(alignment)) return failed(EINVAL);
  return allocate_aligned(size, alignment, OURO_THIS_CALL);
}

void* memalign(std::size_t alignment, std::size_t size) noexcept {
  if (bits_for(alignment) == 64) return failed(EINVAL);
  return allocate_aligned(size, std::size_t{1} << bits_for(alignment), OURO_THIS_CALL);
}

void* valloc(std::size_t size) noexcept {
  return allocate_aligned(size, small_page(), OURO_THIS_CALL);
}

void* pvalloc(std::size_t size) noexcept {
  const std::size_t pages = rounded_up(size, small_page());
  if (pages < size) return failed(ENOMEM);
  return allocate_aligned(pages, small_page(), OURO_THIS_CALL);
}

std::size_t malloc_usable_size(void* object) noexcept {
  return object != nullptr ? heap.usable_size(object) : 0;
}

int malloc_trim(std::size_t) noexcept {
  const std::uint64_t before = heap.pages().counts().released;
  heap.trim();
  return heap.pages().counts().released != before ? 1 : 0;
}

// From C23.
void free_sized(void* object, std::size_t) noexcept { release(object); }
void free_aligned_sized(void* object, std::size_t, std::size_t) noexcept { release(object); }

}  // extern "C"
#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
