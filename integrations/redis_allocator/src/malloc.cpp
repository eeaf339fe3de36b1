// The functions that replace glibc's. Where the standards leave a choice, they choose as it does.
#include <malloc.h>

#include <cerrno>
#include <cstdlib>

#include "serving.h"

namespace ouro::allocator {
namespace {

[[gnu::always_inline]] inline void* reallocate(void* object, std::size_t size, Call call) {
  if (object == nullptr) return allocate(size, call);
  if (size != 0) return resize(object, size, {});
  release(object);
  return nullptr;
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
  return allocate(size, OURO_THIS_CALL, true);
}

void* realloc(void* object, std::size_t size) noexcept {
  return reallocate(object, size, OURO_THIS_CALL);
}

void* reallocarray(void* object, std::size_t count, std::size_t each) noexcept {
  std::size_t size = 0;
  if (__builtin_mul_overflow(count, each, &size)) return failed(ENOMEM);
  return reallocate(object, size, OURO_THIS_CALL);
}

int posix_memalign(void** result, std::size_t alignment, std::size_t size) noexcept {
  if (!is_power_of_two(alignment) || alignment < sizeof(void*)) return EINVAL;
  void* object = allocate(size, OURO_THIS_CALL, Form{alignment});
  if (object == nullptr) return ENOMEM;
  *result = object;
  return 0;
}

void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  if (!is_power_of_two(alignment)) return failed(EINVAL);
  return allocate(size, OURO_THIS_CALL, Form{alignment});
}

void* memalign(std::size_t alignment, std::size_t size) noexcept {
  if (bits_for(alignment) == 64) return failed(EINVAL);
  return allocate(size, OURO_THIS_CALL, Form{std::size_t{1} << bits_for(alignment)});
}

void* valloc(std::size_t size) noexcept {
  return allocate(size, OURO_THIS_CALL, Form{small_page()});
}

void* pvalloc(std::size_t size) noexcept {
  const std::size_t pages = rounded_up(size, small_page());
  if (pages < size) return failed(ENOMEM);
  return allocate(pages, OURO_THIS_CALL, Form{small_page()});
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
