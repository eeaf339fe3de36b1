#pragma once

#include "infer/elementary.h"

namespace ouro::computed {

struct Exp : Curve {
  static constexpr bool kIsLong = true;

  template <class V>
  OURO_STEPS static V of(const V& x, const Parameters& top) {
    return exponential(V::at_most(x, V::broadcast(top.first)));
  }
};

}  // namespace ouro::computed
