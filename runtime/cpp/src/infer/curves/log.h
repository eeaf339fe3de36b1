#pragma once

#include "infer/elementary.h"

namespace ouro::computed {

struct Log : Curve {
  static constexpr bool kIsLong = true;

  // x = 2^n m, with m between 0.7 and 1.42. It is NaN unless x is above 0.
  template <class V>
  OURO_STEPS static V of(const V& x, const Parameters& /*none*/) {
    const V field = V::from_exponent(times(x, V::broadcast(0x1.6a09e6p+0F)));
    const V n = V::sub(field, V::broadcast(0x1p23F + 127));
    const V scale = V::to_exponent(V::sub(V::broadcast(kExponentBase), n));
    const V rest = log_of_one_plus(V::fma(x, scale, V::broadcast(-1.0F)));
    const V nan_or_zero = V::divide(V::broadcast(0.0F), V::sqrt(x));
    return V::add(V::fma(n, V::broadcast(0x1.62e43p-1F), rest), nan_or_zero);
  }
};

}  // namespace ouro::computed
