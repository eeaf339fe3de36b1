// A narrow layer has too few outputs to fill the lanes, so they run along the inputs. Lane k is a
// chain over inputs k, k + 16, ..., lane 0 starts from the bias, and a fixed tree adds the lanes.
#pragma once

#include "infer/activation.h"
#include "infer/tile.h"

namespace ouro {

// Unless `answers` is null, the values go there as [row][output]. Either way, a zero becomes +0,
// as in write_outputs.
template <class V, std::size_t Rows>
OURO_INLINE void run_narrow(const PackedLayer& layer, Tile<V, Rows> in, Tile<V, Rows> out,
                            float* answers) {
  const std::size_t whole = layer.inputs / kLanes;
  const std::size_t rest = layer.inputs % kLanes;
  for (std::size_t j = 0; j < layer.outputs; ++j) {
    const float* weight = layer.weight + j * layer.stride;
    V sums[Rows];
    OURO_UNROLL
    for (std::size_t r = 0; r < Rows; ++r) sums[r] = V::load(layer.bias + j * kLanes);
    for (std::size_t g = 0; g < whole; ++g) {
      const V weights = V::load(weight + g * kLanes);
      OURO_UNROLL
      for (std::size_t r = 0; r < Rows; ++r)
        sums[r] = V::fma(weights, V::load(in.at(g, r)), sums[r]);
    }
    if (rest != 0) {
      const V weights = V::load(weight + whole * kLanes);
      OURO_UNROLL
      for (std::size_t r = 0; r < Rows; ++r) {
        sums[r] = V::fma(weights, V::load_first(in.at(whole, r), rest), sums[r]);
      }
    }
    float* const to = answers != nullptr ? answers + j : out.values + j;
    const std::size_t step = answers != nullptr ? layer.outputs : kLanes;
    if constexpr (V::kAddsRowsAtOnce && Rows > 1) {
      V totals[] = {V::add_lanes_of_each(sums)};
      activate(layer, totals);
      totals[0] = V::add(totals[0], V::broadcast(0));
      if (step == 1) return V::store_first(to, totals[0], Rows);
      alignas(kLanes * sizeof(float)) float each[kLanes];
      V::store(each, totals[0]);
      OURO_UNROLL
      for (std::size_t r = 0; r < Rows; ++r) to[r * step] = each[r];
    } else {
      OURO_UNROLL
      for (std::size_t r = 0; r < Rows; ++r) sums[r] = V::add_lanes(sums[r]);
      activate(layer, sums);
      OURO_UNROLL
      for (std::size_t r = 0; r < Rows; ++r) to[r * step] = V::first(sums[r]) + 0.0F;
    }
  }
}

}  // namespace ouro
