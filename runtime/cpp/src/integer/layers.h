// Integer layers on vectors, with the answers of ouro_int_run_layer.
//
// The instructions multiply 32 bits by 32. A value is low + 2^32 * high, with both parts signed,
// and the high parts are nearly always zero. Sums are taken modulo 2^64, where their order does not
// matter, and the checker has shown that each whole sum fits.
//
// V has the vector types `Signed` and `Unsigned`, of 64-bit lanes; `product`, of the signed lower
// halves of two lanes; and `nonzero`, with a bit for each lane. The rules of infer/tile.h apply.
#pragma once

#include "bundle/integers.h"
#include "infer/tile.h"
#include "integer/plan.h"

namespace ouro {

template <class V>
struct IntegerValues {
  static constexpr std::size_t kWord = 64;
  static constexpr std::uint64_t kHalf = std::uint64_t{1} << 31U;

  std::int64_t* values;
  std::size_t words;
  bool has_high_parts;
  std::uint64_t nonzero[kMaxIntegerWidth / kWord];

  template <class Unsigned>
  OURO_INLINE static Unsigned high_part(Unsigned value) {
    return (value + kHalf) >> 32U;
  }
};

template <class V, std::size_t Groups>
struct IntegerSums {
  using Unsigned = typename V::Unsigned;
  using Values = IntegerValues<V>;
  static constexpr std::size_t kWidth = sizeof(Unsigned) / sizeof(std::int64_t);
  static constexpr std::size_t kLoads = sizeof(WeightGroup) / sizeof(Unsigned);  // For a group.
  static constexpr std::size_t kCount = 2 * kLoads * Groups;

  Unsigned sums[kCount] = {};

  OURO_INLINE static Unsigned load(const void* array, std::size_t index) {
    Unsigned loaded;
    __builtin_memcpy(&loaded, static_cast<const Unsigned*>(array) + index, sizeof loaded);
    return loaded;
  }

  template <bool IsHigh>
  OURO_INLINE void add_parts(const WeightGroup* weight, std::size_t stride, const Values& in) {
    for (std::size_t word = 0; word < in.words; ++word) {
      for (std::uint64_t mask = in.nonzero[word]; mask != 0; mask &= mask - 1) {
        const std::size_t i = word * Values::kWord + static_cast<unsigned>(__builtin_ctzll(mask));
        const auto value = static_cast<std::uint64_t>(in.values[i]);
        const Unsigned part = Unsigned{} + (IsHigh ? Values::high_part(value) : value);
        OURO_UNROLL
        for (std::size_t k = 0; k < kLoads * Groups; ++k) {
          const Unsigned pairs = load(weight + i * stride, k);
          const std::size_t at = k / kLoads * 2 * kLoads + k % kLoads;
          sums[at] += V::product(pairs, part);
          sums[at + kLoads] += V::product(pairs >> 32U, part);
        }
      }
    }
  }

  // For the groups from `first`, which lie within one word of the mask.
  OURO_INLINE void run(const PackedIntegerLayer& layer, std::size_t first, const Values& in,
                       Values& out) {
    if (in.has_high_parts) {
      add_parts<true>(layer.weight + first, layer.stride, in);
      OURO_UNROLL
      for (std::size_t k = 0; k < kCount; ++k) sums[k] <<= 32U;
    }
    add_parts<false>(layer.weight + first, layer.stride, in);
    const std::size_t start = first * kIntegerGroup;
    const typename V::Signed least = typename V::Signed{} + (layer.relu ? 0 : INT64_MIN);
    const int shift = layer.shift;
    const ValueGroup* const bias = layer.bias + first;
    std::int64_t* const to = out.values + start;
    std::uint64_t mask = 0;
    Unsigned high{};
    OURO_UNROLL
    for (std::size_t k = 0; k < kCount; ++k) {
      const auto sum = reinterpret_cast<typename V::Signed>(sums[k] + load(bias, k)) >> shift;
      const auto value = reinterpret_cast<Unsigned>(sum < least ? least : sum);
      __builtin_memcpy(to + k * kWidth, &value, sizeof value);
      mask |= std::uint64_t{V::nonzero(value)} << k * kWidth;
      high |= Values::high_part(value);
    }
    std::uint64_t& word = out.nonzero[start / Values::kWord];
    word = start % Values::kWord == 0 ? mask : word | mask << start % Values::kWord;
    out.has_high_parts |= V::nonzero(high) != 0;
  }
};

template <class V, std::size_t Groups>
OURO_INLINE void run_integer_pass(const PackedIntegerLayer& layer, std::size_t first,
                                  const IntegerValues<V>& in, IntegerValues<V>& out) {
  if constexpr (Groups > 1) {
    if (layer.groups - first < Groups)
      return run_integer_pass<V, Groups - 1>(layer, first, in, out);
  }
  IntegerSums<V, Groups>().run(layer, first, in, out);
}

template <class V>
OURO_INLINE const std::int64_t* run_integers(const IntegerPlan& plan, std::int64_t* values,
                                             std::int64_t* spare) {
  using Values = IntegerValues<V>;
  constexpr std::size_t kGroups = sizeof(typename V::Unsigned) / 16;  // Eight registers of sums.
  Values first, second;
  Values *in = &first, *out = &second;
  first.values = values;
  second.values = spare;
  first.words = 0;
  std::uint64_t high = 0;
  for (std::size_t i = 0; i < plan.inputs;) {
    std::uint64_t mask = 0;
    for (std::size_t bit = 0; bit < Values::kWord && i < plan.inputs; ++bit, ++i) {
      mask |= std::uint64_t{1} << bit;  // Inputs are seldom zero, and this does not wait for them.
      high |= Values::high_part(static_cast<std::uint64_t>(values[i]));
    }
    first.nonzero[first.words++] = mask;
  }
  first.has_high_parts = high != 0;
  for (const PackedIntegerLayer* layer = plan.layers; layer != plan.layers_end; ++layer) {
    out->words = (layer->groups * kIntegerGroup + Values::kWord - 1) / Values::kWord;
    out->has_high_parts = false;
    for (std::size_t group = 0; group < layer->groups; group += kGroups) {
      run_integer_pass<V, kGroups>(*layer, group, *in, *out);
    }
    Values* const written = out;
    out = in;
    in = written;
  }
  return in->values;
}

}  // namespace ouro
