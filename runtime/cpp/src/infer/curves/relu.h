#pragma once

#include "infer/curve.h"

namespace ouro::computed {

struct Relu : Curve {
  static constexpr bool kGivesZeros = true;
  static constexpr OnnxForm kOnnx{"Relu"};

  template <class V>
  OURO_STEPS static V of(const V& x, const Parameters& /*none*/) {
    return V::at_least(x, V::broadcast(0.0F));
  }
};

}  // namespace ouro::computed
