#pragma once

#include "infer/elementary.h"

namespace ouro::computed {

struct Power : Curve {
  static constexpr bool kIsLong = true;

  template <class V>
  OURO_STEPS static V of(const V& x, const Parameters& power) {
    const float p = power.first;
    if (p == 0.5F) return V::sqrt(x);
    // The sign of a zero may differ between kernels, and must not reach that of an infinity.
    const V divisor = V::add(x, V::broadcast(0.0F));
    if (p < 0) return V::divide(V::broadcast(1.0F), p == -1 ? divisor : V::sqrt(divisor));
    V product = x;
    for (int k = static_cast<int>(p); k > 1; --k) product = times(product, x);
    return product;
  }
};

}  // namespace ouro::computed
