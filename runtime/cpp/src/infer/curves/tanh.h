#pragma once

#include "infer/logistic.h"

namespace ouro::computed {

struct Tanh : Curve {
  static constexpr bool kIsLong = true;

  // m / (m + 2) would save a division, but could fall as m rises.
  template <class V>
  OURO_STEPS static V of(const V& x, const Parameters& /*none*/) {
    const V zero = V::broadcast(0.0F), one = V::broadcast(1.0F), least = V::broadcast(0x1p-100F);
    const V m = growth(x, 0.25F);
    const V ratio =
        V::divide(one, V::add(V::divide(V::broadcast(2.0F), V::at_least(m, least)), one));
    const V size = V::if_negative(V::sub(m, least), zero, ratio);  // No division by zero.
    return V::if_negative(x, V::sub(zero, size), size);
  }
};

}  // namespace ouro::computed
