// The activation functions, for every kernel and every kind of layer.
#pragma once

#include "infer/smooth.h"
#include "infer/tile.h"

namespace ouro {

// Applies a layer's activation to `Count` groups in place. It takes many at once so that the switch
// runs once. A NaN stays a NaN, so that an overflow cannot pass for an answer.
template <class V, std::size_t Count>
OURO_INLINE void activate(const PackedLayer& layer, V (&sums)[Count]) {
  switch (layer.activation) {
    case Activation::kLinear:
    case Activation::kSigmoid:  // These two are left to `activate_smoothly`.
    case Activation::kTanh:
    case Activation::kSign:  // Left to `run_bits`.
      break;
    case Activation::kRelu:
      OURO_UNROLL
      for (std::size_t i = 0; i < Count; ++i) sums[i] = V::at_least(sums[i], V::broadcast(0.0F));
      break;
    case Activation::kLeakyRelu:  // With a leak of at most 1, leak * s is the larger just if s < 0.
      OURO_UNROLL
      for (std::size_t i = 0; i < Count; ++i) {
        const V leaked = V::fma(V::broadcast(layer.parameters.leak), sums[i], V::broadcast(0.0F));
        sums[i] = V::at_least(sums[i], leaked);
      }
      break;
    case Activation::kClip:
      OURO_UNROLL
      for (std::size_t i = 0; i < Count; ++i) {
        sums[i] = V::at_most(V::at_least(sums[i], V::broadcast(layer.parameters.low)),
                             V::broadcast(layer.parameters.high));
      }
      break;
  }
}

// In a pass of its own over a Tile's values, since a copy in every pass of a layer would be large.
template <class V>
[[gnu::noinline]] void activate_smoothly(const PackedLayer& layer, float* values,
                                         std::size_t rows) {
  for (std::size_t first = 0; first < layer.outputs; first += kLanes) {
    const std::size_t lanes = lanes_from<V>(first, layer.outputs);
    for (std::size_t r = 0; r < rows; ++r, values += kLanes) {
      const V sums = lanes == kLanes ? V::load(values) : V::load_first(values, lanes);
      V::store(values, layer.activation == Activation::kTanh ? tanh_of(sums) : sigmoid_of(sums));
    }
  }
}

}  // namespace ouro
