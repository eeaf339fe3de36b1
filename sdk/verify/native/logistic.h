// The curve 1 - scale + scale sigmoid(scale z): the sigmoid for a scale of 1, and tanh for 2.
#pragma once

#include <algorithm>
#include <cmath>
#include <memory>

#include "activation.h"

namespace search {

class Logistic final : public Smooth {
 public:
  explicit Logistic(double scale) : scale_(scale) {}

  static Activation activation(double scale) {
    Activation made{1, 1 - scale, 1, std::make_shared<Logistic>(scale), 0x1p-22};
    made.offset = 1;
    return made;
  }

  double at(double z) const override { return from_share(share_at(z)); }
  double slope_at(double z) const override { return slope_by_share(share_at(-std::abs(z))); }
  Range image(double low, double high) const override { return {at(low), at(high)}; }

  Range slopes(double low, double high) const override {
    const double nearest = std::min(std::max(0.0, low), high), slack = 0x1p-39;
    return {std::max(slope_at(std::max(-low, high)) - slack, 0.0),
            std::min(slope_at(nearest) + slack, 1.0)};
  }

  Range line_slopes(double low, double high) const override {
    const auto [under, over] = steepest(low, high);
    const double middle = (low + high) / 2;
    return {std::min(slope_at(std::min(middle, 0.0)), under),
            std::min(slope_at(std::max(middle, 0.0)), over)};
  }

  // At an end, or where its slope is 0 on the convex side.
  double least(double low, double high, double c, double m) const override {
    const auto gap = [&](double z) { return c * at(z) - m * z; };
    double found = std::min(gap(low), gap(high));
    if (const double product = m / (c * scale_ * scale_); product > 0 && product < 0.25) {
      const double far = 2 * std::acosh(0.5 / std::sqrt(product)) / scale_;
      found = std::min(found, gap(std::min(std::max(c > 0 ? -far : far, low), high)));
    }
    return found;
  }

  Tangent tangent(double z) const override {
    const double share = share_at(z), slope = slope_by_share(share);
    return {slope, from_share(share) - slope * z, (z < 0), (z > 0)};
  }

  Range steepest(double low, double high) const override {
    return {steepest_under(low, high), steepest_under(-high, -low)};
  }

 private:
  double from_share(double share) const { return 1 - scale_ + scale_ * share; }
  double share_at(double z) const { return 1 / (1 + std::exp(std::min(-scale_ * z, 700.0))); }
  double slope_by_share(double share) const { return scale_ * scale_ * share * (1 - share); }

  // About the steepest line that lies under the curve and is worth having: it meets the high end.
  double steepest_under(double low, double high) const {
    const double from = std::min(std::max(-std::asinh(scale_ * high / 2) / scale_, low), high);
    if (!(high - from > 1e-6)) return slope_at((from + high) / 2);
    return (at(high) - at(from)) / (high - from);
  }

  double scale_;
};

}  // namespace search
