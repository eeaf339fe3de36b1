// A tile's last two layers at once, where a wide ReLU layer feeds a single output. Storing the wide
// layer's values would take as long as four of its inputs do, so the 16 chains of the last layer
// take them from the registers. The order of operations is that of wide.h and narrow.h.
#pragma once

#include "infer/tile.h"
#include "infer/wide.h"

namespace ouro {

// As run_wide_pass. Between passes, the chains wait in the first group of `spare`.
template <class V, std::size_t Rows, std::size_t Groups>
OURO_INLINE void run_one_sum_pass(const PackedLayer& layer, const PackedLayer& last,
                                  std::size_t first, std::size_t count, Tile<V, Rows> in,
                                  Tile<V, Rows> spare, float* out) {
  if constexpr (Groups > 1) {
    if (count < Groups) {
      return run_one_sum_pass<V, Rows, Groups - 1>(layer, last, first, count, in, spare, out);
    }
  }
  WideSums<V, Rows, Groups> wide(layer.bias + first * kLanes);
  wide.add_all(layer, layer.weight + first * kLanes, in);
  const std::size_t left = layer.outputs - (first + Groups - 1) * kLanes;
  const std::size_t lanes = left < kLanes ? left : kLanes;  // Of the last group.
  const float* const start = first == 0 ? last.bias : spare.values;
  const std::size_t step = first == 0 ? 0 : kLanes;
  V chains[Rows];
  OURO_UNROLL
  for (std::size_t r = 0; r < Rows; ++r) {
    chains[r] = V::load(start + r * step);
    OURO_UNROLL
    for (std::size_t g = 0; g < Groups; ++g) {
      V values = computed::Relu::of(wide.sums[g * Rows + r], {});
      if (g + 1 == Groups) values = V::keep_first(values, lanes);
      chains[r] = V::fma(V::load(last.weight + (first + g) * kLanes), values, chains[r]);
    }
  }
  if (left <= kLanes) {
    return V::store_first(out, V::add(V::add_lanes_of_each(chains), V::broadcast(0)), Rows);
  }
  OURO_UNROLL
  for (std::size_t r = 0; r < Rows; ++r) V::store(spare.at(0, r), chains[r]);
}

template <class V, std::size_t Rows>
OURO_INLINE void run_one_sum(const PackedLayer& layer, const PackedLayer& last, Tile<V, Rows> in,
                             Tile<V, Rows> spare, float* out) {
  constexpr std::size_t kMost = kMostGroups<V, Rows>;
  const std::size_t groups = (layer.outputs + kLanes - 1) / kLanes;
  for (std::size_t first = 0; first < groups;) {
    const std::size_t count = groups_in_pass<V, kMost>(groups - first);
    run_one_sum_pass<V, Rows, kMost>(layer, last, first, count, in, spare, out);
    first += count;
  }
}

}  // namespace ouro
