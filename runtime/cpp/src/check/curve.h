// Sigmoid and tanh over the reals. Both are convex below 0 and concave above, with slopes from 0
// to 1. Values and slopes here are within kCurveError of the truth, with no help from the C
// library.
#pragma once

#include <algorithm>
#include <cmath>

namespace ouro {

constexpr double kCurveError = 0x1p-41;

class Curve {
 public:
  // tanh(z) = 2 sigmoid(2 z) - 1.
  explicit Curve(bool is_tanh) : scale_(is_tanh ? 2 : 1) {}

  double floor() const { return 1 - scale_; }

  double operator()(double z) const {
    const double below = scale_ * tail(z);
    return z < 0 ? floor() + below : 1 - below;
  }

  double slope(double z) const {
    const double below = tail(z);
    return scale_ * scale_ * below * (1 - below);
  }

  // The least of g(z) = c curve(z) - m z from `low` to `high`. On one side of 0, g is concave, and
  // so least at an end. On the other it is convex, and so above its tangent at any p on that side.
  double least_gap(double low, double high, double c, double m) const {
    const auto gap = [&](double z) { return c * (*this)(z)-m * z; };
    const double zero = std::min(std::max(0.0, low), high);  // If it is an end, a side is a point.
    const double convex_end = c > 0 ? low : high, concave_end = c > 0 ? high : low;
    const double guess = c > 0 ? -where_slope_is(m / c) : where_slope_is(m / c);
    const double p =
        std::fmin(std::fmax(guess, std::min(zero, convex_end)), std::max(zero, convex_end));
    const double rate = c * slope(p) - m;
    const double tangent = gap(p) + std::min(rate * (convex_end - p), rate * (zero - p));
    return std::min(tangent, gap(concave_end));
  }

  // A good slope for a line under the curve: that of the tangent at the middle, or of the line from
  // the high end that about touches the convex part. Soundness does not depend on it.
  double slope_under(double low, double high) const {
    const double touch = std::min(std::max(-std::asinh(scale_ * high / 2) / scale_, low), high);
    const double run = high - touch;
    const double secant =
        run > 1e-6 ? ((*this)(high) - (*this)(touch)) / run : slope(touch + run / 2);
    return std::min(slope(std::min((low + high) / 2, 0.0)), secant);
  }

 private:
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

}  // namespace ouro
