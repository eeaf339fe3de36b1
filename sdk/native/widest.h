// Runs code on the widest vectors that the CPU has.
#pragma once

#include <cstddef>

namespace widest {

template <std::size_t Bytes>
struct Width {
  static constexpr std::size_t kBytes = Bytes;
};

#if defined(__x86_64__)
template <class Function>
[[gnu::target("avx512f,fma"), gnu::flatten]] void with_avx512(const Function& function) {
  function(Width<64>{});
}

template <class Function>
[[gnu::target("avx2,fma"), gnu::flatten]] void with_avx2(const Function& function) {
  function(Width<32>{});
}
#endif

// The function gets one Width, and is compiled for it.
template <class Function>
void run(const Function& function) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512f")) return with_avx512(function);
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return with_avx2(function);
#endif
  function(Width<16>{});
}

}  // namespace widest
