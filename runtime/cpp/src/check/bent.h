// A curve that is linear but for its bends: z, or leak * z below 0; or else z between two limits.
#pragma once

#include <algorithm>
#include <cmath>

#include "check/curve.h"
#include "check/rounding.h"

namespace ouro::bounded {

class Bent : public Curve {
 public:
  explicit Bent(double leak) : leak_(leak) {}  // From 0 to 1.
  explicit Bent(const Interval& limits) : limits_(limits), bends_(limits) {
    offset = std::abs(at(0));
  }

  // It never falls, so the ends of a range go to the ends of its image.
  Interval image(const Interval& sum) const final {
    if (leak_ == 0 || leak_ == 1) return {at(sum.low), at(sum.high)};
    // Away from 0, so that the product is never flushed.
    return {sum.low < 0 ? multiply_down(leak_, std::min(sum.low, -kNearUnderflow)) : sum.low,
            sum.high < 0 ? multiply_up(leak_, sum.high) : sum.high};
  }

  Interval slopes(const Interval& sum) const final {
    if (sum.high <= limits_.low || sum.low >= limits_.high) return {0, 0};
    if (sum.low < limits_.low || sum.high > limits_.high) return {0, 1};
    return {sum.low >= 0 ? 1 : leak_, sum.low >= 0 || sum.high > 0 ? 1 : leak_};
  }

  // The gap is linear between the bends, so it is least at an end of the range or at a bend.
  double least_gap(const Interval& sum, double c, double m) const final {
    const auto gap = [&](double z) { return c * at(z) - m * z; };
    const auto inside = [&](double z) { return std::min(std::max(z, sum.low), sum.high); };
    return std::min(
        {gap(sum.low), gap(inside(bends_.low)), gap(inside(bends_.high)), gap(sum.high)});
  }

  std::optional<Interval> bends() const final { return bends_; }

  bool bends_inside(const Interval& sum) const final {
    const Interval range = slopes(sum);
    return range.low < range.high;
  }

  double line_slope(const Interval& sum, bool under) const final {
    const Interval range = slopes(sum);
    if (!(range.low < range.high && sum.low < sum.high)) return range.low;
    if (leak_ == 1 || !under) return (at(sum.high) - at(sum.low)) / (sum.high - sum.low);
    const double above = sum.high / (sum.high - sum.low);
    return leak_ + (1 - leak_) * std::clamp(0.5 + 8 * (above - 0.5), 0.0, 1.0);
  }

 protected:
  double leak_ = 1;
  Interval limits_{-kInfinity, kInfinity};

 private:
  // To within one rounding.
  double at(double z) const {
    return std::min(std::max(z < 0 ? leak_ * z : z, limits_.low), limits_.high);
  }

  Interval bends_{0, 0};
};

}  // namespace ouro::bounded
