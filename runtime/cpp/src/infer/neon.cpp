// The kernel for 64-bit Arm: a group is four registers. scalar.cpp defines the operations.
#if defined(__aarch64__)

#include <arm_neon.h>

#include "infer/forward.h"

namespace ouro {
namespace {

struct Neon {
  // 24 of the 32 registers hold sums, four hold weights and one an input.
  static constexpr std::size_t kSums = 6;
  static constexpr std::size_t kRows = 6;
  static constexpr bool kAddsRowsAtOnce = false;
  using Compact = Neon;
  using Bits [[gnu::vector_size(16)]] = std::uint64_t;

  float32x4_t q0, q1, q2, q3;

  template <class Function, class... Groups>
  OURO_INLINE static Neon each(Function function, Groups... x) {
    return {function(x.q0...), function(x.q1...), function(x.q2...), function(x.q3...)};
  }

  // One bit for each lane in which a comparison is false.
  template <class Comparison, class... Groups>
  OURO_INLINE static unsigned fails(Comparison holds, Groups... x) {
    const uint16x8_t bits = {1, 2, 4, 8, 16, 32, 64, 128};
    const auto eight = [&](uint32x4_t lower, uint32x4_t upper) -> unsigned {
      return vaddvq_u16(vbicq_u16(bits, vcombine_u16(vmovn_u32(lower), vmovn_u32(upper))));
    };
    return eight(holds(x.q0...), holds(x.q1...)) | eight(holds(x.q2...), holds(x.q3...)) << 8U;
  }

  static Neon load(const float* from) {
    return {vld1q_f32(from), vld1q_f32(from + 4), vld1q_f32(from + 8), vld1q_f32(from + 12)};
  }
  static void store(float* to, Neon x) {
    vst1q_f32(to, x.q0);
    vst1q_f32(to + 4, x.q1);
    vst1q_f32(to + 8, x.q2);
    vst1q_f32(to + 12, x.q3);
  }
  // There is no masked load, so a register that is partly filled takes its lanes one by one.
  static Neon load_first(const float* from, std::size_t count) {
    const auto four = [&](std::size_t first) {
      if (first + 4 <= count) return vld1q_f32(from + first);
      float32x4_t lanes = vdupq_n_f32(0.0F);
      if (first < count) lanes = vld1q_lane_f32(from + first, lanes, 0);
      if (first + 1 < count) lanes = vld1q_lane_f32(from + first + 1, lanes, 1);
      if (first + 2 < count) lanes = vld1q_lane_f32(from + first + 2, lanes, 2);
      return lanes;
    };
    return {four(0), four(4), four(8), four(12)};
  }
  static Neon broadcast(float value) {
    const float32x4_t all = vdupq_n_f32(value);
    return {all, all, all, all};
  }
  static float first(Neon x) { return vgetq_lane_f32(x.q0, 0); }

  static Neon sub(Neon a, Neon b) {
    return each([](auto x, auto y) { return vsubq_f32(x, y); }, a, b);
  }
  static Neon add(Neon a, Neon b) {
    return each([](auto x, auto y) { return vaddq_f32(x, y); }, a, b);
  }
  static Neon divide(Neon a, Neon b) {
    return each([](auto x, auto y) { return vdivq_f32(x, y); }, a, b);
  }
  static Neon sqrt(Neon x) {
    return each([](auto a) { return vsqrtq_f32(a); }, x);
  }
  static Neon to_exponent(Neon x) {
    return each([](auto a) { return vreinterpretq_f32_u32(vreinterpretq_u32_f32(a) << 23); }, x);
  }
  static Neon from_exponent(Neon x) {
    return each(
        [](auto a) { return vreinterpretq_f32_u32(vreinterpretq_u32_f32(a) >> 23 | 0x4B000000U); },
        x);
  }
  static Neon if_negative(Neon x, Neon then, Neon otherwise) {
    return each([](auto v, auto a, auto b) { return vbslq_f32(vcltzq_f32(v), a, b); }, x, then,
                otherwise);
  }
  static Neon fma(Neon a, Neon b, Neon c) {
    return each([](auto x, auto y, auto sum) { return vfmaq_f32(sum, x, y); }, a, b, c);
  }
  // The instructions keep a NaN. They put -0 below +0, which changes only the sign of a zero.
  static Neon at_least(Neon x, Neon low) {
    return each([](auto a, auto b) { return vmaxq_f32(a, b); }, x, low);
  }
  static Neon at_most(Neon x, Neon high) {
    return each([](auto a, auto b) { return vminq_f32(a, b); }, x, high);
  }
  // Not vaddvq_f32: that adds neighbours first, which is another order.
  static Neon add_lanes(Neon x) {
    const float32x4_t four = vaddq_f32(vaddq_f32(x.q0, x.q2), vaddq_f32(x.q1, x.q3));
    return broadcast(vpadds_f32(vadd_f32(vget_low_f32(four), vget_high_f32(four))));
  }

  template <std::size_t Rows>
  OURO_INLINE static bool within(const Neon (&x)[Rows], Neon low, Neon high) {
    const auto inside = [](auto value, auto from, auto to) {
      return vandq_u32(vcleq_f32(from, value), vcleq_f32(value, to));
    };
    unsigned outside = 0;
    OURO_UNROLL
    for (std::size_t r = 0; r < Rows; ++r) outside |= fails(inside, x[r], low, high);
    return outside == 0;
  }
  static unsigned negative(Neon x) {
    return fails([](auto value) { return vcltzq_f32(value); }, x) ^ 0xFFFFU;
  }
  static unsigned nonzero(Neon x) {
    return fails([](auto value) { return vceqzq_f32(value); }, x);
  }
  static unsigned differs(Neon a, Neon b) {
    return fails([](auto one, auto other) { return vceqq_f32(one, other); }, a, b);
  }
  static unsigned fractional(Neon x) {
    return fails([](auto value) { return vceqq_f32(value, vrndq_f32(value)); }, x);
  }
};

}  // namespace

const Kernel kNeonKernel = kernel_of<Neon>("neon");

}  // namespace ouro

#endif
