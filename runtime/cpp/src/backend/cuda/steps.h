// The single steps of docs/internals/inference.md, for nvcc and for the host's compiler.
//
// A kernel is a template over a Block, which has `index`, `count` and `threads`, the block's shared
// memory, `lower(verdict, value)` as an atomic minimum, and `each_thread(work)`, which runs
// work(thread) for all threads and then waits for them. kernels.cu has the real one. The tests have
// another, with which the same source runs on the host.
#pragma once

#include <cmath>
#include <cstring>

#include "backend/cuda/job.h"
#include "infer/curves.h"

#ifdef __CUDACC__
#define OURO_DEVICE __device__ __forceinline__
#define OURO_CALLED static __device__ __noinline__
#define OURO_UNROLLED _Pragma("unroll")
#define OURO_IN_FOURS _Pragma("unroll 4")
#define OURO_ROLLED _Pragma("unroll 1")
#else
#define OURO_DEVICE inline
#define OURO_CALLED inline
#define OURO_UNROLLED
#define OURO_IN_FOURS
#define OURO_ROLLED
#endif

namespace ouro::cuda {

// nvcc never merges or splits these, whatever its flags.
#ifdef __CUDACC__
OURO_DEVICE float fused(float a, float b, float c) { return __fmaf_rn(a, b, c); }
OURO_DEVICE float plus(float a, float b) { return __fadd_rn(a, b); }
OURO_DEVICE float minus(float a, float b) { return __fsub_rn(a, b); }
OURO_DEVICE float over(float a, float b) { return __fdiv_rn(a, b); }
OURO_DEVICE float root(float a) { return __fsqrt_rn(a); }
#else
inline float fused(float a, float b, float c) { return std::fma(a, b, c); }
inline float plus(float a, float b) { return a + b; }
inline float minus(float a, float b) { return a - b; }
inline float over(float a, float b) { return a / b; }
inline float root(float a) { return std::sqrt(a); }
#endif

template <class To, class From>
OURO_DEVICE To same_bits_as(From from) {
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

// These two keep a NaN in x.
OURO_DEVICE float at_least(float x, float low) { return x < low ? low : x; }
OURO_DEVICE float at_most(float x, float high) { return x > high ? high : x; }

// One lane of the CPU kernels' vector type.
struct Lane {
  float x;

  static OURO_DEVICE Lane broadcast(float value) { return {value}; }
  static OURO_DEVICE Lane add(Lane a, Lane b) { return {plus(a.x, b.x)}; }
  static OURO_DEVICE Lane sub(Lane a, Lane b) { return {minus(a.x, b.x)}; }
  static OURO_DEVICE Lane divide(Lane a, Lane b) { return {over(a.x, b.x)}; }
  static OURO_DEVICE Lane sqrt(Lane a) { return {root(a.x)}; }
  static OURO_DEVICE Lane to_exponent(Lane a) {
    return {same_bits_as<float>(same_bits_as<std::uint32_t>(a.x) << 23U)};
  }
  static OURO_DEVICE Lane from_exponent(Lane a) {
    return {same_bits_as<float>(same_bits_as<std::uint32_t>(a.x) >> 23U | 0x4B000000U)};
  }
  static OURO_DEVICE Lane fma(Lane a, Lane b, Lane c) { return {fused(a.x, b.x, c.x)}; }
  static OURO_DEVICE Lane at_least(Lane a, Lane low) { return {cuda::at_least(a.x, low.x)}; }
  static OURO_DEVICE Lane at_most(Lane a, Lane high) { return {cuda::at_most(a.x, high.x)}; }
  static OURO_DEVICE Lane if_negative(Lane a, Lane then, Lane other) {
    return a.x < 0 ? then : other;
  }
};

// Not inlined, or every unrolled value would have a copy.
OURO_CALLED float through_long_curve(Activation activation, Parameters given, float sum) {
  computed::with_curve(activation, [&](auto curve) {
    if constexpr (decltype(curve)::kIsLong) sum = decltype(curve)::of(Lane{sum}, given).x;
  });
  return sum;
}

// Clamping leaves a row alone that the guard has found to be inside.
OURO_DEVICE float centred(const InputRule& rule, float x) {
  return minus(at_most(at_least(x, rule.low), rule.high), rule.centre);
}

OURO_DEVICE float as_answer(float value) { return plus(value, 0.0F); }  // -0 becomes +0.

template <unsigned Half = kChains / 2>
OURO_DEVICE float add_chains(float (&chains)[kChains]) {
  OURO_UNROLLED
  for (unsigned k = 0; k < Half; ++k) chains[k] = plus(chains[k], chains[k + Half]);
  if constexpr (Half > 1) add_chains<Half / 2>(chains);
  return chains[0];
}

// Calls `apply` with the layer's activation as a function, so that the switch runs once for many.
template <class Apply>
OURO_DEVICE void with_activation(const LayerRule& layer, Apply apply) {
  const Parameters given = layer.parameters;
  bool is_long = false;
  computed::with_curve(layer.activation, [&](auto curve) {
    using Own = decltype(curve);
    is_long = Own::kIsLong;
    if constexpr (!Own::kIsLong) apply([=](float s) { return Own::of(Lane{s}, given).x; });
  });
  if (is_long) apply([&](float s) { return through_long_curve(layer.activation, given, s); });
}

OURO_DEVICE std::uint64_t rows_to_answer(const Job& job) {
  const std::uint64_t first_bad = job.verdict != nullptr ? *job.verdict / kFaults : job.rows;
  return first_bad < job.rows ? first_bad : job.rows;
}

}  // namespace ouro::cuda
