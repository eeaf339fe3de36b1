#pragma once

#include <algorithm>
#include <cmath>

#include "check/smooth.h"

namespace ouro::bounded {

// log(1 + e^z)
struct Softplus : Smooth {
  explicit Softplus(const Parameters& /*none*/) : Smooth({{kInfinity, 1}}, Error::kOfSum) {
    limits_.low = 0;
  }

  Point at(double z, std::size_t /*piece*/) const override {
    const double small = exp_of(-std::abs(z));
    return {std::max(z, 0.0) + log_of(1 + small), (z > 0 ? 1 : small) / (1 + small)};
  }
};

}  // namespace ouro::bounded
