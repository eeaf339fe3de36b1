#pragma once

#include <algorithm>
#include <cmath>

#include "check/curve.h"
#include "check/rounding.h"

namespace ouro::bounded {

// Its parameter is its value at 0. Only a binary network has it, and check/binary has the bounds
// for those. Here it is any value from -1 to 1.
struct Sign : Curve {
  static constexpr std::size_t kParameters = 1;

  explicit Sign(const Parameters& given) : at_zero(given.first) { offset = 1; }
  bool is_usable() const override { return at_zero == 0 || std::abs(at_zero) == 1; }

  Interval image(const Interval& /*sum*/) const override { return {-1, 1}; }
  Interval slopes(const Interval& /*sum*/) const override { return {0, kInfinity}; }
  double least_gap(const Interval& sum, double c, double m) const override {
    return -std::abs(c) - std::max(m * sum.low, m * sum.high);
  }
  bool bends_inside(const Interval& /*sum*/) const override { return true; }
  double line_slope(const Interval& /*sum*/, bool /*under*/) const override { return 0; }

  float at_zero;
};

}  // namespace ouro::bounded
