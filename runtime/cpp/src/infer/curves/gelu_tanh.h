#pragma once

#include "infer/elementary.h"

namespace ouro::computed {

struct GeluTanh : Curve {
  static constexpr bool kIsLong = true;

  template <class V>
  OURO_STEPS static V of(const V& x, const Parameters& /*none*/) {
    return gated(x, times(x, polynomial(times(x, x), 0x1.2444f2p-4F, 0x1.988454p+0F)));
  }
};

}  // namespace ouro::computed
