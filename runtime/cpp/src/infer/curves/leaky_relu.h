#pragma once

#include "infer/curve.h"

namespace ouro::computed {

struct LeakyRelu : Curve {
  static constexpr OnnxForm kOnnx{"LeakyRelu", "alpha"};

  static constexpr Parameters for_probe(Parameters /*own*/, Parameters drawn) {
    return {drawn.first / 2};
  }

  // With a leak of at most 1, leak * x is the larger just if x < 0.
  template <class V>
  OURO_STEPS static V of(const V& x, const Parameters& leak) {
    return V::at_least(x, V::fma(V::broadcast(leak.first), x, V::broadcast(0.0F)));
  }
};

}  // namespace ouro::computed
