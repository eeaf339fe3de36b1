// Applies a layer's curve, for every kernel and every kind of layer.
#pragma once

#include "infer/curves.h"
#include "infer/tile.h"

namespace ouro {

template <class Curve, class V, std::size_t Count>
OURO_INLINE void activate_with(const Parameters& parameters, V (&sums)[Count]) {
  if constexpr (!Curve::kIsLong) {
    OURO_UNROLL
    for (std::size_t i = 0; i < Count; ++i) sums[i] = Curve::of(sums[i], parameters);
  }
}

// To `Count` groups in place. It takes many at once so that the switch runs once. It has a switch
// of its own, because the sums stay in registers only if all of it is inlined.
template <class V, std::size_t Count>
OURO_INLINE void activate(const PackedLayer& layer, V (&sums)[Count]) {
#define OURO_CASE(Type, name) \
  case Activation::k##Type:   \
    return activate_with<computed::Type>(layer.parameters, sums);
  switch (layer.activation) { OURO_EACH_CURVE(OURO_CASE) }
#undef OURO_CASE
}

// A long curve gets a pass of its own over a Tile's values.
template <class V>
[[gnu::noinline]] void activate_apart(const PackedLayer& layer, float* values, std::size_t rows) {
  computed::with_curve(layer.activation, [&](auto curve) {
    if constexpr (decltype(curve)::kIsLong) {
      for (std::size_t first = 0; first < layer.outputs; first += kLanes) {
        const std::size_t lanes = lanes_from<V>(first, layer.outputs);
        for (std::size_t r = 0; r < rows; ++r, values += kLanes) {
          const V sums = lanes == kLanes ? V::load(values) : V::load_first(values, lanes);
          V::store(values, decltype(curve)::of(sums, layer.parameters));
        }
      }
    }
  });
}

}  // namespace ouro
