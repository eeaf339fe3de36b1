#pragma once

#include <cmath>

#include "check/smooth.h"

namespace ouro::bounded {

// z P(z), where P is the normal distribution. With its density p, the curvature is (2 - z^2) p(z).
struct Gelu : Smooth {
  static constexpr double kJoint = 1.4142135623730951;

  explicit Gelu(const Parameters& /*none*/)
      : Smooth({{-kJoint, -1}, {kJoint, 1}, {kInfinity, -1}}, Error::kOfSum) {
    cost *= 4;
  }

  // P(z) = 1/2 + p(z) (z + z^3 / 3 + z^5 / 15 + ...), whose terms have one sign. Past 8.2 in size,
  // the curve and its slope are within 2^-45 of those of a ReLU.
  Point at(double z, std::size_t /*piece*/) const override {
    if (!(std::abs(z) < 8.2)) return z > 0 ? Point{z, 1} : Point{0, 0};
    const double density = 0.3989422804014327 * exp_of(-z * z / 2);
    double sum = z, term = z;
    for (int k = 3; std::abs(term) > 0x1p-58 * std::abs(sum); k += 2) sum += term *= z * z / k;
    const double share = 0.5 + density * sum;
    return {z * share, share + z * density};
  }
};

}  // namespace ouro::bounded
