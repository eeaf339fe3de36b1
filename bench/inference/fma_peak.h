// Loops of nothing but fused multiply-adds on registers: the most that a core can do.
#pragma once

#include <cstddef>
#include <string_view>

namespace fma_peak {

constexpr std::size_t kSteps = 250'000;

struct Loop {
  void (*run)() = nullptr;
  std::size_t multiply_adds = 0;
};

// In assembly, so that no compiler merges the chains or spills one. `.irp` repeats its body for
// each register in the list. Two units with a latency of four cycles need eight independent chains,
// and four units need 16.
#if defined(__x86_64__)

#define OURO_FMA_LOOP(size)                                                                   \
  std::size_t steps = kSteps;                                                                 \
  const float factor = 0.037F;                                                                \
  asm volatile(                                                                               \
      ".irp i,0,1,2,3,4,5,6,7,8,9,10,11,12\n"                                                 \
      "  vbroadcastss %1, %%" size                                                            \
      "\\i\n"                                                                                 \
      ".endr\n"                                                                               \
      "1:\n"                                                                                  \
      ".irp i,0,1,2,3,4,5,6,7,8,9,10,11\n"                                                    \
      "  vfmadd231ps %%" size "12, %%" size "12, %%" size                                     \
      "\\i\n"                                                                                 \
      ".endr\n"                                                                               \
      "  dec %0\n"                                                                            \
      "  jnz 1b\n"                                                                            \
      "  vzeroupper"                                                                          \
      : "+r"(steps)                                                                           \
      : "m"(factor)                                                                           \
      : "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", \
        "xmm10", "xmm11", "xmm12")

inline void avx512() { OURO_FMA_LOOP("zmm"); }
inline void avx2() { OURO_FMA_LOOP("ymm"); }

// The loop with the registers of a kernel. Its `run` is null if there is none.
inline Loop loop_for(std::string_view kernel) {
  if (kernel == "avx512") return {avx512, kSteps * 12 * 16};
  if (kernel == "avx2") return {avx2, kSteps * 12 * 8};
  return {};
}

#elif defined(__aarch64__)

inline void neon() {
  std::size_t steps = kSteps;
  asm volatile(
      ".irp i,0,1,2,3,4,5,6,7,16,17,18,19,20,21,22,23,24,25,26,27,28\n"
      "  fmov v\\i\\().4s, #0.125\n"
      ".endr\n"
      "1:\n"
      ".irp i,0,1,2,3,4,5,6,7,16,17,18,19,20,21,22,23,24,25,26,27\n"
      "  fmla v\\i\\().4s, v28.4s, v28.4s\n"
      ".endr\n"
      "  subs %0, %0, #1\n"
      "  b.ne 1b"
      : "+r"(steps)
      :
      : "cc", "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v16", "v17", "v18", "v19", "v20",
        "v21", "v22", "v23", "v24", "v25", "v26", "v27", "v28");
}

inline Loop loop_for(std::string_view kernel) {
  return kernel == "neon" ? Loop{neon, kSteps * 20 * 4} : Loop{};
}

#else

inline Loop loop_for(std::string_view /*kernel*/) { return {}; }

#endif

}  // namespace fma_peak
