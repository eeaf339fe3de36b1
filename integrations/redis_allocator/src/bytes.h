// memset and memcpy for objects, since another library may replace libc's. Addresses and sizes are
// multiples of 16.
#pragma once

#include <cstddef>

namespace ouro::allocator {

using Sixteen = char __attribute__((vector_size(16), may_alias));

[[maybe_unused]] constexpr std::size_t kLongRun =
    2048;  // From here, string instructions are faster.

// Each empty asm keeps the compiler from turning its loop into a call.

inline void clear_bytes(void* to, std::size_t size) {
#if defined(__x86_64__)
  if (size >= kLongRun) {
    asm volatile("rep stosb" : "+D"(to), "+c"(size) : "a"(0) : "memory");
    return;
  }
#endif
  for (std::size_t k = 0; k < size / 16; ++k) {
    static_cast<Sixteen*>(to)[k] = Sixteen{};
    asm("" : "+r"(k));
  }
}

inline void copy_bytes(void* to, const void* from, std::size_t size) {
#if defined(__x86_64__)
  if (size >= kLongRun) {
    asm volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
    return;
  }
#endif
  for (std::size_t k = 0; k < size / 16; ++k) {
    static_cast<Sixteen*>(to)[k] = static_cast<const Sixteen*>(from)[k];
    asm("" : "+r"(k));
  }
}

}  // namespace ouro::allocator
