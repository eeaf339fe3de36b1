// Sigmoid and tanh, as the search sees them.
#pragma once

#include <algorithm>
#include <cmath>

namespace search {

// 1 - scale + scale sigmoid(scale z): the sigmoid for a scale of 1, and tanh for 2.
struct Smooth {
  double scale = 0;  // 0 if the activation is neither.
  double error = 0;  // Of the float32 implementation.

  double from_share(double share) const { return 1 - scale + scale * share; }
  double share_at(double z) const { return 1 / (1 + std::exp(std::min(-scale * z, 700.0))); }
  double operator()(double z) const { return from_share(share_at(z)); }
  double slope_by_share(double share) const { return scale * scale * share * (1 - share); }
  double slope_at(double z) const { return slope_by_share(share_at(-std::abs(z))); }

  // The least of c act(z) - m z: at an end, or where its slope is 0 on the convex side.
  double least(double low, double high, double c, double m) const {
    const auto gap = [&](double z) { return c * (*this)(z)-m * z; };
    double found = std::min(gap(low), gap(high));
    if (const double product = m / (c * scale * scale); product > 0 && product < 0.25) {
      const double far = 2 * std::acosh(0.5 / std::sqrt(product)) / scale;
      found = std::min(found, gap(std::min(std::max(c > 0 ? -far : far, low), high)));
    }
    return found - std::abs(c) * error;
  }

  // About the steepest line that lies under the curve and is worth having: it meets the high end.
  double steepest_under(double low, double high) const {
    const double from = std::min(std::max(-std::asinh(scale * high / 2) / scale, low), high);
    if (!(high - from > 1e-6)) return slope_at((from + high) / 2);
    return ((*this)(high) - (*this)(from)) / (high - from);
  }

  double usual_under(double low, double high) const {
    return std::min(slope_at(std::min((low + high) / 2, 0.0)), steepest_under(low, high));
  }
};

}  // namespace search
