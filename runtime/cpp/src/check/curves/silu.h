#pragma once

#include <cmath>

#include "check/smooth.h"

namespace ouro::bounded {

// z sigmoid(z). Its curvature has the sign of 2 - z tanh(z / 2).
struct Silu : Smooth {
  static constexpr double kJoint = 2.3993572805154677;

  explicit Silu(const Parameters& /*none*/)
      : Smooth({{-kJoint, -1}, {kJoint, 1}, {kInfinity, -1}}, Error::kOfSum) {}

  Point at(double z, std::size_t /*piece*/) const override {
    const double small = exp_of(-std::abs(z)), share = (z > 0 ? 1 : small) / (1 + small);
    return {z * share, share + z * small / ((1 + small) * (1 + small))};
  }
};

}  // namespace ouro::bounded
