#pragma once

#include "infer/curve.h"

namespace ouro::computed {

struct Linear : Curve {
  static constexpr OnnxForm kOnnx{""};

  template <class V>
  OURO_STEPS static V of(const V& x, const Parameters& /*none*/) {
    return x;
  }
};

}  // namespace ouro::computed
