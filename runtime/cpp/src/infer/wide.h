// A wide layer: one lane per output, and in each lane one chain of fused multiply-adds that starts
// from the bias and takes the inputs in order.
#pragma once

#include <cstdint>

#include "infer/activation.h"
#include "infer/tile.h"

namespace ouro {

constexpr std::size_t kMaskLanes = 64;

// Ten chains hide the latency of a multiply-add on any CPU; more would only add code.
template <class V, std::size_t Rows>
constexpr std::size_t kMostGroups = V::kSums / Rows < 10 ? V::kSums / Rows : 10;

// The last two passes share what is left, because a pass with few chains waits on latency.
template <class V, std::size_t Most>
OURO_INLINE std::size_t groups_in_pass(std::size_t left) {
  return left <= Most ? left : left < 2 * Most ? (left + 1) / 2 : Most;
}

// One bit for each of the first 64 values that is not zero. It may read on to the end of a group.
template <class V>
OURO_INLINE std::uint64_t nonzero_among(const float* values, std::size_t count) {
  std::uint64_t mask = 0;
  for (std::size_t i = 0; i < kMaskLanes && i < count; i += kLanes) {
    mask |= std::uint64_t{V::nonzero(V::load(values + i))} << i;
  }
  return mask;
}

// The sums of `Groups` groups of outputs for `Rows` rows, held in registers.
template <class V, std::size_t Rows, std::size_t Groups>
struct WideSums {
  V sums[Groups * Rows];

  OURO_INLINE explicit WideSums(const float* bias) {
    OURO_UNROLL
    for (std::size_t i = 0; i < Groups * Rows; ++i) sums[i] = V::load(bias + i / Rows * kLanes);
  }

  // Adds one input's products. Groups + Rows loads feed Groups * Rows multiply-adds.
  OURO_INLINE void add_input(const float* weight, const float* input) {
    V weights[Groups];
    OURO_UNROLL
    for (std::size_t g = 0; g < Groups; ++g) weights[g] = V::load(weight + g * kLanes);
    OURO_UNROLL
    for (std::size_t r = 0; r < Rows; ++r) {
      const V value = V::broadcast(input[r * kLanes]);
      OURO_UNROLL
      for (std::size_t g = 0; g < Groups; ++g) {
        sums[g * Rows + r] = V::fma(weights[g], value, sums[g * Rows + r]);
      }
    }
  }

  OURO_INLINE void add_value(const float* weight, V value) {
    static_assert(Rows == 1);
    OURO_UNROLL
    for (std::size_t g = 0; g < Groups; ++g) {
      sums[g] = V::fma(V::load(weight + g * kLanes), value, sums[g]);
    }
  }

  // The CPU's own prefetcher loses track when each step skips a page or so.
  OURO_INLINE static void prefetch(const float* weight) {
    OURO_UNROLL
    for (std::size_t g = 0; g < Groups; ++g) __builtin_prefetch(weight + g * kLanes);
  }

  OURO_INLINE void add_all(const PackedLayer& layer, const float* weight, Tile<V, Rows> in) {
    for (std::size_t first = 0; first < layer.inputs; first += kLanes) {
      const float* input = in.at(first / kLanes, 0);
      const float* const end = input + lanes_from<V>(first, layer.inputs);
      do {
        if constexpr (Rows > 1) prefetch(weight + kPrefetchInputs * layer.stride);
        add_input(weight, input);
        weight += layer.stride;
      } while (++input != end);
    }
  }

  // One row is bound by the speed at which weights come from the cache, and after a ReLU about half
  // of them meet a zero. Weights are finite, so leaving those out changes at most the sign of a
  // zero sum. Inputs go 64 to a mask, because the end of each mask is a mispredicted branch.
  // `mask` is the first of them.
  OURO_INLINE void add_nonzero(const PackedLayer& layer, const float* weight, const float* in,
                               std::uint64_t mask) {
    const std::size_t stride = layer.stride;
    for (std::size_t left = layer.inputs;;) {
      if (left < kMaskLanes) mask &= (std::uint64_t{1} << left) - 1;
      for (; mask != 0; mask &= mask - 1) {
        const std::size_t i = static_cast<unsigned>(__builtin_ctzll(mask));
        add_input(weight + i * stride, in + i);
      }
      if (left <= kMaskLanes) return;
      left -= kMaskLanes;
      in += kMaskLanes;
      weight += kMaskLanes * stride;
      mask = nonzero_among<V>(in, left);
    }
  }

  OURO_INLINE void finish(const PackedLayer& layer, float* out) {
    activate(layer, sums);
    OURO_UNROLL
    for (std::size_t i = 0; i < Groups * Rows; ++i) V::store(out + i * kLanes, sums[i]);
  }
};

// One pass over the inputs, for `count` groups of outputs from group `first`. count <= Groups.
template <class V, std::size_t Rows, std::size_t Groups>
OURO_INLINE void run_wide_pass(const PackedLayer& layer, std::size_t first, std::size_t count,
                               Tile<V, Rows> in, Tile<V, Rows> out) {
  if constexpr (Groups > 1) {
    if (count < Groups) return run_wide_pass<V, Rows, Groups - 1>(layer, first, count, in, out);
  }
  WideSums<V, Rows, Groups> sums(layer.bias + first * kLanes);
  const float* weight = layer.weight + first * kLanes;
  if (Rows == 1 && layer.method == Method::kSkipping) {
    sums.add_nonzero(layer, weight, in.values, nonzero_among<V>(in.values, layer.inputs));
  } else {
    sums.add_all(layer, weight, in);
  }
  sums.finish(layer, out.at(first, 0));
}

template <class V, std::size_t Rows>
OURO_INLINE void run_wide(const PackedLayer& layer, Tile<V, Rows> in, Tile<V, Rows> out) {
  constexpr std::size_t kMost = kMostGroups<V, Rows>;
  const std::size_t groups = (layer.outputs + kLanes - 1) / kLanes;
  for (std::size_t first = 0; first < groups;) {
    const std::size_t count = groups_in_pass<V, kMost>(groups - first);
    run_wide_pass<V, Rows, kMost>(layer, first, count, in, out);
    first += count;
  }
}

}  // namespace ouro
