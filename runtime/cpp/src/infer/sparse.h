// Nodes that are not dense, and the copies that gather what a dense node reads. Each lane is one
// sum. A sparse one is a chain of fused multiply-adds that starts from the bias and takes its terms
// in order.
#pragma once

#include <type_traits>

#include "infer/activation.h"
#include "infer/elementary.h"
#include "infer/tile.h"

namespace ouro {

// One row of a tile whose height is known only at run time.
template <class V>
struct TileRow {
  float* values;
  std::size_t rows;

  OURO_INLINE float* at(std::size_t place) const {
    return values + place / kLanes * kLanes * rows + place % kLanes;
  }

  OURO_INLINE V read(const PackedLayer& layer, const Tap& tap, std::size_t lanes) const {
    if (tap.kind == Tap::kGroup) return V::load(at(tap.at));
    if (tap.kind == Tap::kSame) return V::broadcast(*at(tap.at));
    if (tap.kind == Tap::kRun && rows == 1) return V::load_first(values + tap.at, lanes);
    alignas(kLanes * sizeof(float)) float gathered[kLanes];
    for (std::size_t n = 0; n < lanes; ++n) {
      gathered[n] = *at(tap.kind == Tap::kRun ? tap.at + n : layer.places[tap.at + n]);
    }
    return V::load_first(gathered, lanes);
  }
};

// A single row has a copy of its own, in which a place is simply an index. Only a compact V takes
// Method::kLogSum.
template <class V, bool IsOneRow>
[[gnu::noinline]] void run_sparse(const PackedLayer& layer, float* scratch, std::size_t rows) {
  if constexpr (IsOneRow) rows = 1;
  for (std::size_t first = 0; first < layer.outputs; first += kLanes) {
    const std::size_t lanes = lanes_from<V>(first, layer.outputs);
    const Tap* const taps = layer.taps + first / kLanes * layer.inputs;
    for (std::size_t r = 0; r < rows; ++r) {
      const TileRow<V> row{scratch + r * kLanes, rows};
      V sum[] = {V::load(layer.bias + first)};
      if (layer.method != Method::kSparse) {
        const V a = row.read(layer, taps[0], lanes), b = row.read(layer, taps[1], lanes);
        sum[0] = layer.method == Method::kProduct ? V::fma(a, b, sum[0]) : V::at_least(a, b);
        if (std::is_same_v<V, typename V::Compact> && layer.method == Method::kLogSum) {
          const V small = computed::exponential(V::sub(V::at_most(a, b), sum[0]));
          sum[0] = V::add(sum[0], computed::log_of_one_plus(small));
        }
      } else {
        const float* const weight = layer.weight + first * layer.inputs;
        for (std::size_t k = 0; k < layer.inputs; ++k) {
          sum[0] = V::fma(V::load(weight + k * kLanes), row.read(layer, taps[k], lanes), sum[0]);
        }
      }
      activate(layer, sum);
      V::store(row.at(layer.to + first), sum[0]);
    }
  }
}

// It may write on to the end of a group. That holds nothing yet, since copies go in order.
template <class V>
[[gnu::noinline]] void run_copy(const PackedLayer& copy, float* scratch, std::size_t rows) {
  const bool whole_groups = copy.from % kLanes == 0 && copy.to % kLanes == 0;
  for (std::size_t r = 0; r < rows; ++r) {
    const TileRow<V> row{scratch + r * kLanes, rows};
    if (whole_groups) {
      for (std::size_t n = 0; n < copy.outputs; n += kLanes) {
        V::store(row.at(copy.to + n), V::load(row.at(copy.from + n)));
      }
    } else {
      for (std::size_t n = 0; n < copy.outputs; ++n) *row.at(copy.to + n) = *row.at(copy.from + n);
    }
  }
}

}  // namespace ouro
