#pragma once

#include "infer/curve.h"

namespace ouro::computed {

struct Clip : Curve {
  static constexpr OnnxForm kOnnx{"Clip"};

  static constexpr Parameters for_probe(Parameters /*own*/, Parameters drawn) {
    return {-1024 * drawn.first, 1024 * drawn.second};
  }

  template <class V>
  OURO_STEPS static V of(const V& x, const Parameters& ends) {
    return V::at_most(V::at_least(x, V::broadcast(ends.first)), V::broadcast(ends.second));
  }
};

}  // namespace ouro::computed
