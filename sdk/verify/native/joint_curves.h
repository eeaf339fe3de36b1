// The curves that only the checker's own graphs have. See its polyline.h, twins.h and
// loops/curves.h.
#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include "activation.h"

namespace search {

// Anything between 0 and the sum.
class Wedge final : public Smooth {
 public:
  double at(double /*z*/) const override { return 0; }
  double slope_at(double /*z*/) const override { return 0; }
  Range image(double low, double high) const override {
    return {std::min(low, 0.0), std::max(high, 0.0)};
  }
  Range slopes(double /*low*/, double /*high*/) const override { return {0, 1}; }
  Range line_slopes(double low, double high) const override {
    const double up = std::max(high, 0.0), down = std::max(-low, 0.0);
    return {down / (up + down + 0x1p-800), up / (up + down + 0x1p-800)};
  }
  double least(double low, double high, double c, double m) const override {
    return std::min(std::min(c * low, 0.0) - m * low, std::min(c * high, 0.0) - m * high);
  }
};

class Polyline final : public Smooth {
 public:
  Polyline(Numbers x, Numbers y, double margin)
      : x_(std::move(x)), y_(std::move(y)), margin_(margin) {}

  double at(double z) const override {
    const std::size_t k = past(z);
    if (k == 0 || k == x_.size()) return k == 0 ? y_.front() : y_.back();
    return y_[k - 1] + (y_[k] - y_[k - 1]) * ((z - x_[k - 1]) / (x_[k] - x_[k - 1]));
  }
  double slope_at(double z) const override { return before(past(z) - (z == x_.back() ? 1 : 0)); }
  bool bends(double low, double high) const override {
    const std::size_t k = past(low);
    return k < x_.size() && x_[k] < high;
  }
  Range image(double low, double high) const override {
    return {least(low, high, 1, 0) - margin_, margin_ - least(low, high, -1, 0)};
  }
  Range slopes(double low, double high) const override {
    std::size_t k = past(low);
    Range found{before(k), before(k)};
    for (; k < x_.size() && x_[k] < high; ++k) {
      found = {std::min(found.low, before(k + 1)), std::max(found.high, before(k + 1))};
    }
    return found;
  }
  Range line_slopes(double low, double high) const override {
    if (!bends(low, high)) return slopes(low, high);
    return {edge(low, high, 1), edge(low, high, -1)};
  }
  double least(double low, double high, double c, double m) const override {
    double found = std::min(c * at(low) - m * low, c * at(high) - m * high);
    for (std::size_t k = past(low); k < x_.size() && x_[k] < high; ++k) {
      found = std::min(found, c * y_[k] - m * x_[k]);
    }
    return found;
  }

 private:
  std::size_t past(double z) const {
    return static_cast<std::size_t>(std::upper_bound(x_.begin(), x_.end(), z) - x_.begin());
  }
  double before(std::size_t k) const {
    return k == 0 || k == x_.size() ? 0 : (y_[k] - y_[k - 1]) / (x_[k] - x_[k - 1]);
  }

  // The slope of the hull's edge near the middle: turns each of its ends about the other.
  double edge(double low, double high, double sign) const {
    const double middle = low + 0.4987 * (high - low);
    const std::size_t first = past(low);
    const Range outer_x{low, high}, outer_y{at(low), at(high)};
    Range x = outer_x, y = outer_y;
    double slope = (y.high - y.low) / (x.high - x.low);
    for (int turn = 0; turn < 6; ++turn) {
      const bool left = turn % 2 == 0;
      const auto offer = [&](double to_x, double to_y) {
        const double own =
            left ? (y.high - to_y) / (x.high - to_x) : (to_y - y.low) / (to_x - x.low);
        if (!((left ? sign : -sign) * (own - slope) > 0)) return;
        slope = own;
        (left ? x.low : x.high) = to_x;
        (left ? y.low : y.high) = to_y;
      };
      offer(left ? outer_x.low : outer_x.high, left ? outer_y.low : outer_y.high);
      for (std::size_t k = first; k < x_.size() && x_[k] < high; ++k) {
        if ((x_[k] > middle) != left) offer(x_[k], y_[k]);
      }
    }
    return slope;
  }

  Numbers x_, y_;
  double margin_;
};

// The identity, with linear bounds on its sum.
class State final : public Smooth {
 public:
  double at(double z) const override { return z; }
  double slope_at(double /*z*/) const override { return 1; }
  Range image(double low, double high) const override { return {low, high}; }
  Range slopes(double /*low*/, double /*high*/) const override { return {1, 1}; }
  Range line_slopes(double /*low*/, double /*high*/) const override { return {1, 1}; }
  double least(double low, double high, double c, double m) const override {
    return std::min((c - m) * low, (c - m) * high);
  }
};

// From its values at nine points, less the most that it can sag between two of those.
class Sine final : public Smooth {
 public:
  double at(double z) const override { return std::sin(z); }
  double slope_at(double z) const override { return std::cos(z); }
  Range image(double low, double high) const override {
    return {std::max(least(low, high, 1, 0), -1.0), std::min(-least(low, high, -1, 0), 1.0)};
  }
  Range slopes(double /*low*/, double /*high*/) const override { return {-1, 1}; }
  Range line_slopes(double low, double high) const override {
    const double share = std::max(1 - (high - low) * (high - low) / 24, 0.0);
    const double slope = std::max(-low, high) < 0x1p30 ? share * std::cos((low + high) / 2) : 0;
    return {slope, slope};
  }
  double least(double low, double high, double c, double m) const override {
    const double plain = std::min(-m * low, -m * high) - std::abs(c);
    const double step = (high - low) / 8, size = std::max(-low, high);
    if (!(0 <= step && step < 2 && size < 0x1p30)) return plain;
    double found = kInfinity;
    for (int k = 0; k <= 8; ++k)
      found = std::min(found, c * at(low + k * step) - m * (low + k * step));
    return std::max(plain, found - std::abs(c) * (step * step / 7.99 + 0x1p-44 * (1 + size)));
  }
};

template <class Shape>
Activation shaped(double unit) {
  Activation made;
  made.smooth = std::make_shared<Shape>();
  made.unit = unit;
  return made;
}

inline Activation wedge() { return shaped<Wedge>(0x1p-600); }

// From all the x, all the y, and then the error.
inline Activation polyline(const Numbers& numbers) {
  const auto middle = numbers.begin() + static_cast<std::ptrdiff_t>(numbers.size() / 2);
  const Numbers y(middle, numbers.end() - 1);
  Activation made;
  made.error = numbers.back();
  made.unit = 0x1p-600;
  for (const double each : y) made.unit = std::max(made.unit, std::abs(each) + made.error);
  made.smooth =
      std::make_shared<Polyline>(Numbers(numbers.begin(), middle), y, 0x1p-48 * made.unit);
  return made;
}

}  // namespace search
