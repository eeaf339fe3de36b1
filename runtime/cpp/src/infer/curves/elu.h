#pragma once

#include "infer/elementary.h"

namespace ouro::computed {

struct Elu : Curve {
  static constexpr bool kIsLong = true;

  template <class V>
  OURO_STEPS static V of(const V& x, const Parameters& alpha) {
    const V below = V::fma(exponential(x), V::broadcast(alpha.first), V::broadcast(-alpha.first));
    return V::if_negative(x, below, x);
  }
};

}  // namespace ouro::computed
