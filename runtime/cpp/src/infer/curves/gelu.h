#pragma once

#include "infer/elementary.h"

namespace ouro::computed {

struct Gelu : Curve {
  static constexpr bool kIsLong = true;

  // The normal tail is e^(-x^2 / 2) times a polynomial in 1 / (1 + |x| / 4), by least squares.
  template <class V>
  OURO_STEPS static V of(const V& x, const Parameters& /*none*/) {
    const V one = V::broadcast(1.0F);
    const V s = V::divide(one, V::fma(V::at_least(x, negated(x)), V::broadcast(0.25F), one));
    const V fitted = polynomial(s, -0x1.6b387ep-4F, 0x1.4e322ap-2F, -0x1.df6552p-3F, 0x1.f2bc8p-3F,
                                0x1.902202p-5F, 0x1.aa492cp-4F, 0x1.99674cp-4F, 0.0F);
    const V tail = times(fitted, exponential(times(times(x, V::broadcast(-0.5F)), x)));
    return times(x, V::if_negative(x, tail, V::sub(one, tail)));
  }
};

}  // namespace ouro::computed
