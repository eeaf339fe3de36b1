// Runs plain code on the widest vectors that the CPU has. No multiply and add are ever fused, so
// every width gives the same bits, and a bundle gets the same verdict on every CPU.
#pragma once

#include <cstdint>

namespace ouro {

// One register of doubles, or of their bits. A wider vector than the CPU has would live in memory.
// Neither is ever passed by value, because the way to do that depends on the CPU.
struct Vectors2 {
  using Lanes = double __attribute__((vector_size(16), aligned(8)));
  using Bits = std::int64_t __attribute__((vector_size(16)));
};
struct Vectors4 {
  using Lanes = double __attribute__((vector_size(32), aligned(8)));
  using Bits = std::int64_t __attribute__((vector_size(32)));
};
struct Vectors8 {
  using Lanes = double __attribute__((vector_size(64), aligned(8)));
  using Bits = std::int64_t __attribute__((vector_size(64)));
};

#if defined(__x86_64__)

template <class Function>
[[gnu::target("avx512f"), gnu::flatten]] void with_avx512(const Function& function) {
  function(Vectors8{});
}

template <class Function>
[[gnu::target("avx2"), gnu::flatten]] void with_avx2(const Function& function) {
  function(Vectors4{});
}

#endif

// The function gets one of the types above.
template <class Function>
void with_vectors(const Function& function) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512f")) return with_avx512(function);
  if (__builtin_cpu_supports("avx2")) return with_avx2(function);
#endif
  function(Vectors2{});
}

template <class Function>
void vectorised(const Function& function) {
  with_vectors([&](auto /*vectors*/) { function(); });
}

}  // namespace ouro
