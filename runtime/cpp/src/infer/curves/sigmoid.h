#pragma once

#include "infer/logistic.h"

namespace ouro::computed {

struct Sigmoid : Curve {
  static constexpr bool kIsLong = true;

  template <class V>
  OURO_STEPS static V of(const V& x, const Parameters& /*none*/) {
    const V one = V::broadcast(1.0F);
    const V tail = V::divide(one, V::add(growth(x, 0.125F), V::broadcast(2.0F)));
    return V::if_negative(x, tail, V::sub(one, tail));
  }
};

}  // namespace ouro::computed
