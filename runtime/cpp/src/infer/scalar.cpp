// The portable kernel. Its vector type is also the definition that the others must match.
#include <cmath>
#include <cstring>

#include "infer/forward.h"
#include "infer/fused.h"

namespace ouro {
namespace {

template <bool InlinesFma>
struct Scalar {
  // For the long curves. Here, copies of `fma` in each of them would be most of the kernel.
  using Compact = Scalar<false>;
  static constexpr std::size_t kSums = 1;  // Groups that fit in registers, beside the operands.
  static constexpr std::size_t kRows = 1;  // Rows in the tallest tile of a batch. At most kSums.
  // If so, it also has `add_lanes_of_each`, `keep_first` and `store_first`, as in avx512.cpp.
  static constexpr bool kAddsRowsAtOnce = false;
  using Bits [[gnu::vector_size(16)]] = std::uint64_t;  // One register.

  float lane[kLanes];

  template <class Function>
  static Scalar each(Function function) {
    Scalar result{};
    for (std::size_t i = 0; i < kLanes; ++i) result.lane[i] = function(i);
    return result;
  }

  template <class Function>
  static Scalar on_bits(Scalar x, Function function) {
    std::uint32_t bits[kLanes];
    std::memcpy(bits, x.lane, sizeof bits);
    for (std::uint32_t& each : bits) each = function(each);
    std::memcpy(x.lane, bits, sizeof bits);
    return x;
  }

  template <class Predicate>
  static unsigned mask(Predicate predicate) {
    unsigned bits = 0;
    for (std::size_t i = 0; i < kLanes; ++i) bits |= (predicate(i) ? 1U : 0U) << i;
    return bits;
  }

  // `load` and `store` may assume the alignment of a group.
  static Scalar load(const float* from) { return load_first(from, kLanes); }
  static void store(float* to, const Scalar& x) {
    for (std::size_t i = 0; i < kLanes; ++i) to[i] = x.lane[i];
  }
  // Reads `count` floats at any alignment, and no memory past them. The other lanes are zero.
  static Scalar load_first(const float* from, std::size_t count) {
    return each([&](std::size_t i) { return i < count ? from[i] : 0.0F; });
  }
  static Scalar broadcast(float value) {
    return each([&](std::size_t) { return value; });
  }
  static float first(const Scalar& x) { return x.lane[0]; }

  static Scalar sub(const Scalar& a, const Scalar& b) {
    return each([&](std::size_t i) { return a.lane[i] - b.lane[i]; });
  }
  static Scalar add(const Scalar& a, const Scalar& b) {
    return each([&](std::size_t i) { return a.lane[i] + b.lane[i]; });
  }
  static Scalar divide(const Scalar& a, const Scalar& b) {
    return each([&](std::size_t i) { return a.lane[i] / b.lane[i]; });
  }
  static Scalar sqrt(const Scalar& x) {
    return each([&](std::size_t i) { return std::sqrt(x.lane[i]); });
  }
  // The last 9 bits become the first. The reverse puts them into the last bits of 2^23.
  static Scalar to_exponent(const Scalar& x) {
    return on_bits(x, [](std::uint32_t bits) { return bits << 23U; });
  }
  static Scalar from_exponent(const Scalar& x) {
    return on_bits(x, [](std::uint32_t bits) { return bits >> 23U | 0x4B000000U; });
  }
  static Scalar if_negative(const Scalar& x, const Scalar& then, const Scalar& otherwise) {
    return each([&](std::size_t i) { return x.lane[i] < 0 ? then.lane[i] : otherwise.lane[i]; });
  }
  // a * b + c, rounded once.
  OURO_INLINE static Scalar fma(const Scalar& a, const Scalar& b, const Scalar& c) {
    return InlinesFma ? fused(a, b, c) : fused_apart(a, b, c);
  }
  [[gnu::noinline]] static Scalar fused_apart(const Scalar& a, const Scalar& b, const Scalar& c) {
    return fused(a, b, c);
  }
  OURO_INLINE static Scalar fused(const Scalar& a, const Scalar& b, const Scalar& c) {
    Scalar result{};
    OURO_UNROLL
    for (std::size_t i = 0; i < kLanes; i += 4) {
      four_fused(&a.lane[i], &b.lane[i], &c.lane[i], &result.lane[i]);
    }
    return result;
  }
  // These two keep a NaN in x.
  static Scalar at_least(const Scalar& x, const Scalar& low) {
    return each([&](std::size_t i) { return x.lane[i] < low.lane[i] ? low.lane[i] : x.lane[i]; });
  }
  static Scalar at_most(const Scalar& x, const Scalar& high) {
    return each([&](std::size_t i) { return x.lane[i] > high.lane[i] ? high.lane[i] : x.lane[i]; });
  }
  // Adds the upper half to the lower until one lane is left. Only lane 0 of the result counts.
  static Scalar add_lanes(Scalar x) {
    for (std::size_t half = kLanes / 2; half > 0; half /= 2) {
      for (std::size_t i = 0; i < half; ++i) x.lane[i] += x.lane[i + half];
    }
    return x;
  }

  // Whether every lane of every row of a tile is in its range. NaN is in none.
  static bool within(const Scalar (&x)[kRows], const Scalar& low, const Scalar& high) {
    return mask([&](std::size_t i) {
             return !(low.lane[i] <= x[0].lane[i] && x[0].lane[i] <= high.lane[i]);
           }) == 0;
  }
  // These four give one bit per lane. NaN sets it in all but the first.
  static unsigned negative(const Scalar& x) {
    return mask([&](std::size_t i) { return x.lane[i] < 0.0F; });
  }
  static unsigned nonzero(const Scalar& x) {
    return mask([&](std::size_t i) { return x.lane[i] != 0.0F; });
  }
  static unsigned differs(const Scalar& a, const Scalar& b) {
    return mask([&](std::size_t i) { return a.lane[i] != b.lane[i]; });
  }
  static unsigned fractional(const Scalar& x) {
    return mask([&](std::size_t i) { return std::trunc(x.lane[i]) != x.lane[i]; });
  }
};

}  // namespace

const Kernel kScalarKernel = kernel_of<Scalar<true>>("scalar");

}  // namespace ouro
