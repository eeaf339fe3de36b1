#pragma once

#include <cmath>

#include "check/smooth.h"

namespace ouro::bounded {

// z sigmoid(u), where u = sqrt(8 / pi) (z + 0.044715 z^3). Its curvature is even, and has the sign
// of 2 u' + z u'' - z u'^2 tanh(u / 2), which changes once above 0.
struct GeluTanh : Smooth {
  static constexpr double kJoint = 1.4185040087908284, kScale = 1.5957691216057307;

  explicit GeluTanh(const Parameters& /*none*/)
      : Smooth({{-kJoint, -1}, {kJoint, 1}, {kInfinity, -1}}, Error::kOfSum) {}

  Point at(double z, std::size_t /*piece*/) const override {
    if (!(std::abs(z) < 12)) return z > 0 ? Point{z, 1} : Point{0, 0};
    const double cubic = 0.044715 * z * z, small = exp_of(-kScale * std::abs(z) * (1 + cubic));
    const double share = (z > 0 ? 1 : small) / (1 + small);
    return {z * share, share + z * kScale * (1 + 3 * cubic) * small / ((1 + small) * (1 + small))};
  }
};

}  // namespace ouro::bounded
