#pragma once

#include "infer/curve.h"

namespace ouro::computed {

// It passes the sums on. bits.h takes their signs, and runs the rest of a binary network.
struct Sign : Curve {
  template <class V>
  OURO_STEPS static V of(const V& x, const Parameters& /*at_zero*/) {
    return x;
  }
};

}  // namespace ouro::computed
