// An activation, as the checker sees it: a function that never falls, and has slopes from 0 to 1.
// It is linear but for two bends; or else it is a Curve, and in float32 it is computed with an
// error.
#pragma once

#include <algorithm>
#include <optional>

#include "check/curve.h"
#include "check/rounding.h"
#include "network.h"
#include "spec/decimal.h"

namespace ouro {

class Shape {
 public:
  Shape(const Layer& layer, bool rounds) {
    if (is_smooth(layer.activation)) {
      curve_.emplace(layer.activation == Activation::kTanh);
      limits_ = {curve_->floor(), 1};  // Of the computed values too.
      error_ = rounds ? kSmoothError : 0;
    }
    if (layer.activation == Activation::kRelu) leak_ = 0;
    if (layer.activation == Activation::kLeakyRelu) leak_ = layer.parameters.leak;
    if (layer.activation == Activation::kClip) {
      limits_ = bends_ = {layer.parameters.low, layer.parameters.high};
    }
  }

  // The most by which a computed value differs from the function of the computed sum.
  double error() const { return error_; }

  // |z| plus this is at least |act(z)|. For a Curve, a share of it pays for kCurveError.
  double offset() const { return curve_ ? 1 : std::abs((*this)(0)); }

  // Of bounding one neuron, in multiply-adds.
  std::size_t cost() const { return curve_ ? 4096 : 64; }

  Interval image(const Interval& sum) const {
    if (curve_) {
      const double margin = error_ + 2 * kCurveError;
      return {limited((*curve_)(sum.low) - margin), limited((*curve_)(sum.high) + margin)};
    }
    if (leak_ == 0 || leak_ == 1) return {(*this)(sum.low), (*this)(sum.high)};
    // Away from 0, so that the product is never flushed.
    return {sum.low < 0 ? multiply_down(leak_, std::min(sum.low, -kNearUnderflow)) : sum.low,
            sum.high < 0 ? multiply_up(leak_, sum.high) : sum.high};
  }

  // The least and greatest slope over a range.
  Interval slopes(const Interval& sum) const {
    if (curve_) {
      const double flattest = curve_->slope(std::max(-sum.low, sum.high));
      const double steepest = curve_->slope(std::min(std::max(0.0, sum.low), sum.high));
      return {std::max(flattest - 2 * kCurveError, 0.0), std::min(steepest + 2 * kCurveError, 1.0)};
    }
    if (sum.high <= limits_.low || sum.low >= limits_.high) return {0, 0};
    if (sum.low < limits_.low || sum.high > limits_.high) return {0, 1};
    return {sum.low >= 0 ? 1 : leak_, sum.low >= 0 || sum.high > 0 ? 1 : leak_};
  }

  bool bends_inside(const Interval& sum) const {
    if (curve_) return true;
    const Interval range = slopes(sum);
    return range.low < range.high;
  }

  // The least of c act(z) - m z over a range. It is linear between the bends, so it is least at an
  // end of the range or at a bend.
  double least_gap(const Interval& sum, double c, double m) const {
    if (curve_) return curve_->least_gap(sum.low, sum.high, c, m) - std::abs(c) * error_;
    const auto gap = [&](double z) { return c * (*this)(z)-m * z; };
    const auto inside = [&](double z) { return std::min(std::max(z, sum.low), sum.high); };
    return std::min(
        {gap(sum.low), gap(inside(bends_.low)), gap(inside(bends_.high)), gap(sum.high)});
  }

  // Good slopes for a line under the activation, and for one over it. Soundness does not depend on
  // them, but they are part of the format: the hints of a certificate are relative to them.
  Interval line_slopes(const Interval& sum) const {
    if (curve_) {
      return {curve_->slope_under(sum.low, sum.high), curve_->slope_under(-sum.high, -sum.low)};
    }
    const Interval range = slopes(sum);
    if (!(range.low < range.high && sum.low < sum.high)) return {range.low, range.low};
    const double chord = ((*this)(sum.high) - (*this)(sum.low)) / (sum.high - sum.low);
    if (leak_ == 1) return {chord, chord};
    const double above = sum.high / (sum.high - sum.low);
    return {leak_ + (1 - leak_) * std::clamp(0.5 + 8 * (above - 0.5), 0.0, 1.0), chord};
  }

 private:
  // To within one rounding.
  double operator()(double z) const { return limited(z < 0 ? leak_ * z : z); }
  double limited(double z) const { return std::min(std::max(z, limits_.low), limits_.high); }

  std::optional<Curve> curve_;
  double error_ = 0;
  double leak_ = 1;
  Interval limits_{-kInfinity, kInfinity};
  Interval bends_{0, 0};
};

}  // namespace ouro
