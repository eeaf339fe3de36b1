// The curves that only the graph of a loop has.
#pragma once

#include <algorithm>
#include <cmath>

#include "check/curve.h"

namespace ouro {

// The identity, for a state. It asks for linear bounds, since intervals grow with every step.
class State final : public Curve {
 public:
  Interval image(const Interval& sum) const override { return sum; }
  Interval slopes(const Interval& /*sum*/) const override { return {1, 1}; }
  double least_gap(const Interval& sum, double c, double m) const override {
    return std::min((c - m) * sum.low, (c - m) * sum.high);
  }
  bool bends_inside(const Interval& /*sum*/) const override { return true; }
  double line_slope(const Interval& /*sum*/, bool /*under*/) const override { return 1; }
};

class Sine final : public Curve {
 public:
  Sine() { cost = 2048; }

  Interval image(const Interval& sum) const override {
    return {std::max(least_gap(sum, 1, 0), -1.0), std::min(-least_gap(sum, -1, 0), 1.0)};
  }
  Interval slopes(const Interval& /*sum*/) const override { return {-1, 1}; }

  // The second derivative of c sin(z) - m z is at most |c| in size. So between two points that are
  // h apart, it is at most |c| h^2 / 8 below the lesser of its values at those. And sin is in [-1,
  // 1].
  double least_gap(const Interval& sum, double c, double m) const override {
    const double plain = std::min(-m * sum.low, -m * sum.high) - std::abs(c);
    const double step = (sum.high - sum.low) / kPieces, size = largest_size(sum);
    if (!(0 <= step && step < 2 && size < 0x1p30)) return plain;
    double least = c * sine(sum.high) - m * sum.high;
    for (int k = 0; k < kPieces; ++k) {
      const double z = sum.low + k * step;
      least = std::min(least, c * sine(z) - m * z);
    }
    return std::max(plain, least - std::abs(c) * (step * step / 7.99 + 0x1p-44 * (1 + size)));
  }

  bool bends_inside(const Interval& /*sum*/) const override { return true; }

  // About that of the chord.
  double line_slope(const Interval& sum, bool /*under*/) const override {
    const double width = sum.high - sum.low, share = 1 - width * width / 24;
    if (!(share > 0 && largest_size(sum) < 0x1p30)) return 0;
    return share * sine((sum.low + sum.high) / 2 + kTurn / 4);
  }

  double value_size(double /*size*/, const Interval& /*image*/) const override { return 2; }

  static constexpr double kTurn = 6.283185307179586;

 private:
  static constexpr int kPieces = 8;

  // Within 2^-46 (1 + |z|). Taking whole turns away loses less than 2^-51 |z|. Up to a little over
  // pi, the series' terms add up to less than 12 in size, and the first that is left out is 2^-66.
  static double sine(double z) {
    const double r = z - std::round(z / kTurn) * kTurn;
    double sum = 1;
    for (int n = 31; n > 1; n -= 2) sum = 1 - sum * (r * r / (n * (n - 1)));
    return r * sum;
  }
};

}  // namespace ouro
