// C++'s operators, with their standard behaviour. libstdc++'s would do, but a program that links
// jemalloc, as Debian's Redis does, would take `new` from there and give its objects to our `free`.
// A program may replace just the first four, so the others call those.
#include <cstdlib>
#include <new>

namespace {

template <class Allocate>
void* insisting(Allocate allocate) {
  for (;;) {
    if (void* object = allocate()) return object;
    const std::new_handler handler = std::get_new_handler();
    if (handler == nullptr) throw std::bad_alloc();
    handler();
  }
}

template <class Allocate>
void* or_null(Allocate allocate) noexcept {
  try {
    return allocate();
  } catch (...) {
    return nullptr;
  }
}

using Size = std::size_t;
using Aligned = std::align_val_t;
using Quiet = const std::nothrow_t&;

}  // namespace

void* operator new(Size size) {
  return insisting([&] { return std::malloc(size); });
}
void* operator new(Size size, Aligned to) {
  return insisting([&] { return std::aligned_alloc(static_cast<Size>(to), size); });
}
void operator delete(void* object) noexcept { std::free(object); }
void operator delete(void* object, Aligned) noexcept { std::free(object); }

void* operator new[](Size size) { return operator new(size); }
void* operator new[](Size size, Aligned to) { return operator new(size, to); }
void* operator new(Size size, Quiet) noexcept {
  return or_null([&] { return operator new(size); });
}
void* operator new[](Size size, Quiet) noexcept {
  return or_null([&] { return operator new[](size); });
}
void* operator new(Size size, Aligned to, Quiet) noexcept {
  return or_null([&] { return operator new(size, to); });
}
void* operator new[](Size size, Aligned to, Quiet) noexcept {
  return or_null([&] { return operator new[](size, to); });
}

void operator delete(void* object, Size) noexcept { operator delete(object); }
void operator delete(void* object, Quiet) noexcept { operator delete(object); }
void operator delete(void* object, Size, Aligned to) noexcept { operator delete(object, to); }
void operator delete(void* object, Aligned to, Quiet) noexcept { operator delete(object, to); }
void operator delete[](void* object) noexcept { operator delete(object); }
void operator delete[](void* object, Size) noexcept { operator delete[](object); }
void operator delete[](void* object, Quiet) noexcept { operator delete[](object); }
void operator delete[](void* object, Aligned to) noexcept { operator delete(object, to); }
void operator delete[](void* object, Size, Aligned to) noexcept { operator delete[](object, to); }
void operator delete[](void* object, Aligned to, Quiet) noexcept { operator delete[](object, to); }
