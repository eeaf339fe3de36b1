// A curve that is straight between its points, and level outside them. A computed value is within
// `error` of it. It stands for an input's table, or for holding a value inside a range.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <utility>
#include <vector>

#include "check/curve.h"
#include "check/rounding.h"

namespace ouro {

struct Points {
  std::vector<double> x, y;  // At least one. The x increase.
  double error = 0;

  // To within a few roundings of the largest y.
  double at(double z) const {
    const auto k = static_cast<std::size_t>(std::upper_bound(x.begin(), x.end(), z) - x.begin());
    if (k == 0 || k == x.size()) return k == 0 ? y.front() : y.back();
    return y[k - 1] + (y[k] - y[k - 1]) * ((z - x[k - 1]) / (x[k] - x[k - 1]));
  }
};

class Polyline final : public Curve {
 public:
  explicit Polyline(Points points) : points_(std::move(points)) {
    error = points_.error;
    for (const double y : points_.y) size_ = std::max(size_, std::abs(y));
    cost = 256 + 64 * points_.x.size();
  }

  Interval image(const Interval& sum) const override {
    const double margin = 0x1p-48 * (size_ + error);
    return {least_gap(sum, 1, 0) - margin, margin - least_gap(sum, -1, 0)};
  }

  Interval slopes(const Interval& sum) const override {
    const std::vector<double>&x = points_.x, &y = points_.y;
    const auto [first, end] = inside(sum);
    Interval found{kInfinity, -kInfinity};
    for (std::size_t k = first; k <= end; ++k) {
      const double slope = k == 0 || k == x.size() ? 0 : (y[k] - y[k - 1]) / (x[k] - x[k - 1]);
      found = {std::min(found.low, slope), std::max(found.high, slope)};
    }
    return found;
  }

  // The gap is linear between the points, so it is least at one of those, or at an end.
  double least_gap(const Interval& sum, double c, double m) const override {
    double least = std::min(c * points_.at(sum.low) - m * sum.low,  //
                            c * points_.at(sum.high) - m * sum.high);
    for (auto [k, end] = inside(sum); k < end; ++k) {
      least = std::min(least, c * points_.y[k] - m * points_.x[k]);
    }
    return least - std::abs(c) * error;
  }

  bool bends_inside(const Interval& sum) const override {
    const auto [first, end] = inside(sum);
    return first < end;
  }

  // About that of the convex hull's edge near the middle. It is not at the very middle, where a
  // point often is, and where rounding would then choose between two edges.
  double line_slope(const Interval& sum, bool under) const override {
    if (!bends_inside(sum)) return slopes(sum).low;
    const double sign = under ? 1 : -1, middle = sum.low + 0.4987 * (sum.high - sum.low);
    std::vector<std::pair<double, double>> sides[2] = {{{sum.low, points_.at(sum.low)}},
                                                       {{sum.high, points_.at(sum.high)}}};
    for (auto [k, end] = inside(sum); k < end; ++k) {
      sides[points_.x[k] > middle ? 1 : 0].emplace_back(points_.x[k], points_.y[k]);
    }
    std::pair<double, double> ends[2] = {sides[0][0], sides[1][0]};
    const auto slope = [](const auto& a, const auto& b) {
      return (b.second - a.second) / (b.first - a.first);
    };
    for (int turn = 0; turn < 6; ++turn) {
      const int moved = turn % 2;
      const double way = moved == 0 ? sign : -sign;
      for (const auto& point : sides[moved]) {
        if (way * slope(point, ends[1 - moved]) > way * slope(ends[0], ends[1]))
          ends[moved] = point;
      }
    }
    return slope(ends[0], ends[1]);
  }

  double value_size(double /*size*/, const Interval& /*image*/) const override {
    return 2 * (size_ + error);
  }

 private:
  // The points that are strictly inside a range: the first, and one past the last.
  std::pair<std::size_t, std::size_t> inside(const Interval& sum) const {
    const std::vector<double>& x = points_.x;
    const auto first = std::upper_bound(x.begin(), x.end(), sum.low);
    return {first - x.begin(), std::lower_bound(first, x.end(), sum.high) - x.begin()};
  }

  Points points_;
  double size_ = 0;
};

}  // namespace ouro
