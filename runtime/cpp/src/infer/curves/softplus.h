#pragma once

#include "infer/elementary.h"

namespace ouro::computed {

struct Softplus : Curve {
  static constexpr bool kIsLong = true;

  template <class V>
  OURO_STEPS static V of(const V& x, const Parameters& /*none*/) {
    const V small = exponential(V::at_most(x, negated(x)));
    return V::add(V::at_least(x, V::broadcast(0.0F)), log_of_one_plus(small));
  }
};

}  // namespace ouro::computed
