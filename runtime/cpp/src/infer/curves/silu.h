#pragma once

#include "infer/elementary.h"

namespace ouro::computed {

struct Silu : Curve {
  static constexpr bool kIsLong = true;

  template <class V>
  OURO_STEPS static V of(const V& x, const Parameters& /*none*/) {
    return gated(x, x);
  }
};

}  // namespace ouro::computed
