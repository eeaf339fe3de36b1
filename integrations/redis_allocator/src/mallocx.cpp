// jemalloc's own functions. A program that links jemalloc mixes them with malloc and free, so one
// heap must serve all. Of the flags, those that choose an arena or a cache mean nothing here.
#include "serving.h"

using namespace ouro::allocator;

namespace {

constexpr int kLogOfAlignment = 0x3F, kZero = 0x40;

Form form_of(int flags) {
  return {std::size_t{1} << (flags & kLogOfAlignment), (flags & kZero) != 0};
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

void* mallocx(std::size_t size, int flags) noexcept {
  return allocate(size, OURO_THIS_CALL, form_of(flags));
}

void* rallocx(void* object, std::size_t size, int flags) noexcept {
  return resize(object, size, form_of(flags));
}

// It may only resize in place, and answers with the size that the object then has.
std::size_t xallocx(void* object, std::size_t, std::size_t, int) noexcept {
  return heap.usable_size(object);
}

std::size_t sallocx(const void* object, int) noexcept { return heap.usable_size(object); }

std::size_t nallocx(std::size_t size, int flags) noexcept {
  return Heap::served_size(size, form_of(flags).alignment);
}

void dallocx(void* object, int) noexcept { release(object); }
void sdallocx(void* object, std::size_t, int) noexcept { release(object); }

}  // extern "C"
#pragma GCC visibility pop
