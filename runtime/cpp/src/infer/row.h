// One row of a chain that starts with wide ReLU layers, as nearly every trained model does.
//
// Such a row spends its time waiting for one result after another, and a value that goes through
// memory comes back some ten cycles later. So the first layer reads the caller's own array, the
// next learns which of its inputs are zero straight from the registers, and a last layer of one
// output takes its inputs from them too. The order of operations is that of wide.h and narrow.h.
#pragma once

#include <cstdint>

#include "infer/tile.h"
#include "infer/wide.h"

namespace ouro {

template <class V>
struct ReluRow {
  static constexpr std::size_t kMost = kMostGroups<V, 1>;
  // A large layer comes from the cache a little sooner if each input's weights are read at once.
  static constexpr std::size_t kMostSkipping = V::kSums < 20 ? V::kSums : 20;
  static_assert((kMost + 2) / 2 >= kMaskLanes / kLanes, "a first pass must fill a mask");

  const Plan& plan;
  const float* in;
  float* scratch;
  std::uint64_t nonzero;  // Of the first 64 values that the layer in hand reads.
  V total;                // The 16 chains of the last layer, if `plan.ends_in_one_sum`.

  template <std::size_t Groups>
  OURO_INLINE void add_products(const PackedLayer& layer, const float* weight,
                                WideSums<V, 1, Groups>& wide) const {
    const float* const values = scratch + layer.from;
    if (Groups > kMost || layer.method == Method::kSkipping) {
      // The first few inputs are not skipped, since they are here before the mask is.
      constexpr std::size_t kEarly = Groups <= 4 ? 4 : 0;
      OURO_UNROLL
      for (std::size_t i = 0; i != kEarly; ++i) {
        wide.add_input(weight + i * layer.stride, values + i);
      }
      wide.add_nonzero(layer, weight, values, nonzero & ~std::uint64_t{0} << kEarly);
    } else if (&layer == plan.layers) {
      for (std::size_t i = 0; i < layer.inputs; ++i, weight += layer.stride) {
        wide.add_value(weight, V::sub(V::broadcast(in[i]), V::broadcast(plan.centre[i])));
      }
    } else {
      wide.add_all(layer, weight, {scratch + layer.from});
    }
  }

  // As run_wide_pass. Returns which of its first 64 values are not zero.
  template <std::size_t Groups>
  OURO_INLINE std::uint64_t run_pass(const PackedLayer& layer, std::size_t first, std::size_t count,
                                     const float* last_weight) {
    if constexpr (Groups > 1) {
      if (count < Groups) return run_pass<Groups - 1>(layer, first, count, last_weight);
    }
    WideSums<V, 1, Groups> wide(layer.bias + first * kLanes);
    add_products(layer, layer.weight + first * kLanes, wide);
    float* const out = scratch + layer.to + first * kLanes;
    std::uint64_t found = 0;
    OURO_UNROLL
    for (std::size_t g = 0; g < Groups; ++g) {
      V values = computed::Relu::of(wide.sums[g], {});
      if (last_weight == nullptr) {
        V::store(out + g * kLanes, values);
        if (g < kMaskLanes / kLanes) found |= std::uint64_t{V::nonzero(values)} << g * kLanes;
        continue;
      }
      const std::size_t left = layer.outputs - (first + g) * kLanes;
      if (g + 1 == Groups && left < kLanes) {  // The other lanes may hold NaN.
        V::store(out, values);
        values = V::load_first(out, left);
      }
      total = V::fma(V::load(last_weight + (first + g) * kLanes), values, total);
    }
    return found;
  }

  // Runs the layers before `plan.relu_end`.
  OURO_INLINE void run() {
    for (const PackedLayer* layer = plan.layers; layer != plan.relu_end; ++layer) {
      const bool feeds_total = plan.ends_in_one_sum && layer + 1 == plan.relu_end;
      const float* const last_weight = feeds_total ? plan.relu_end->weight : nullptr;
      const std::size_t groups = (layer->outputs + kLanes - 1) / kLanes;
      std::uint64_t found = 0;
      for (std::size_t first = 0; first < groups;) {
        const std::size_t count = layer->method == Method::kSkipping
                                      ? groups_in_pass<V, kMostSkipping>(groups - first)
                                      : groups_in_pass<V, kMost>(groups - first);
        const std::uint64_t own = run_pass<kMostSkipping>(*layer, first, count, last_weight);
        if (first == 0) found = own;
        first += count;
      }
      nonzero = found;
    }
  }
};

}  // namespace ouro
