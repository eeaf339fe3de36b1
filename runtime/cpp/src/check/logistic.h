// The curve 1 - scale + scale sigmoid(scale z), for a scale of 1 or 2. It is convex below 0 and
// concave above, with slopes from 0 to 1.
#pragma once

#include <algorithm>
#include <cmath>

#include "check/curve.h"

namespace ouro::bounded {

class Logistic : public Curve {
 public:
  // Values and slopes here are within this of the truth, with no help from the C library.
  static constexpr double kOwnError = 0x1p-41;
  static constexpr double kComputedError = 0x1p-22;  // Of infer/logistic.h.

  explicit Logistic(double scale) : scale_(scale) {
    error = kComputedError;
    offset = 1;  // The slack on this pays for kOwnError in a linear bound.
    cost = 4096;
  }

  // It never falls, and its computed values keep within its limits too.
  Interval image(const Interval& sum) const final {
    const double margin = error + 2 * kOwnError;
    const auto limited = [&](double y) { return std::min(std::max(y, 1 - scale_), 1.0); };
    return {limited(at(sum.low) - margin), limited(at(sum.high) + margin)};
  }

  Interval slopes(const Interval& sum) const final {
    const double flattest = slope(std::max(-sum.low, sum.high));
    const double steepest = slope(std::min(std::max(0.0, sum.low), sum.high));
    return {std::max(flattest - 2 * kOwnError, 0.0), std::min(steepest + 2 * kOwnError, 1.0)};
  }

  // On one side of 0, the gap g is concave, and so least at an end. On the other it is convex, and
  // so above its tangent at any p on that side.
  double least_gap(const Interval& sum, double c, double m) const final {
    const auto [low, high] = sum;
    const auto gap = [&](double z) { return c * at(z) - m * z; };
    const double zero = std::min(std::max(0.0, low), high);  // If it is an end, a side is a point.
    const double convex_end = c > 0 ? low : high, concave_end = c > 0 ? high : low;
    const double guess = c > 0 ? -where_slope_is(m / c) : where_slope_is(m / c);
    const double p =
        std::fmin(std::fmax(guess, std::min(zero, convex_end)), std::max(zero, convex_end));
    const double rate = c * slope(p) - m;
    const double tangent = gap(p) + std::min(rate * (convex_end - p), rate * (zero - p));
    return std::min(tangent, gap(concave_end)) - std::abs(c) * error;
  }

  bool bends_inside(const Interval& /*sum*/) const final { return true; }

  double line_slope(const Interval& sum, bool under) const final {
    return under ? slope_under(sum.low, sum.high) : slope_under(-sum.high, -sum.low);
  }

  double at(double z) const {
    const double below = scale_ * tail(z);
    return z < 0 ? (1 - scale_) + below : 1 - below;
  }

  double slope(double z) const {
    const double below = tail(z);
    return scale_ * scale_ * below * (1 - below);
  }

 private:
  // That of the tangent at the middle, or of the line from the high end that about touches the
  // convex part.
  double slope_under(double low, double high) const {
    const double touch = std::min(std::max(-std::asinh(scale_ * high / 2) / scale_, low), high);
    const double run = high - touch;
    const double secant = run > 1e-6 ? (at(high) - at(touch)) / run : slope(touch + run / 2);
    return std::min(slope(std::min((low + high) / 2, 0.0)), secant);
  }

  // 1 / (1 + e^t) for t = scale |z|. Past t = 40 it is below 2^-57. The series for m = e^(t/64) - 1
  // stops within 2^-58 m of that, and rounds 48 times with no cancellation. Each doubling at most
  // doubles the relative error and adds two roundings, so e^t - 1 is off by less than 2^-41 of
  // itself. That moves the result by less than 2^-41 (3 - sqrt(8)), and tanh's slope by 4 times
  // that.
  double tail(double z) const {
    const double x = std::min(scale_ * std::abs(z), 40.0) / 64;
    double m = 0;
    for (int k = 16; k > 0; --k) m = (1 + m) * (x / k);
    for (int k = 0; k < 6; ++k) m *= m + 2;
    return 1 / (m + 2);
  }

  // Only a guess, and not negative.
  double where_slope_is(double slope) const {
    const double product = std::fmin(std::fmax(slope / (scale_ * scale_), 1e-17), 0.25);
    const double above = 0.5 + std::sqrt(0.25 - product);
    return std::log(above * above / product) / scale_;
  }

  double scale_;
};

}  // namespace ouro::bounded
