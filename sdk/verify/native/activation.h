// An activation, as the search sees it. Each has a file in curves/, which makes one of these.
#pragma once

#include <algorithm>
#include <cmath>
#include <memory>

#include "numbers.h"

namespace search {

// A curve that is not made of straight pieces. Its methods answer as those of the checker's Curve
// do, to within the checker's slack, or the checker will not accept what the search proves.
class Smooth {
 public:
  virtual ~Smooth() = default;
  virtual double at(double z) const = 0;
  virtual double slope_at(double z) const = 0;
  virtual Range image(double low, double high) const = 0;
  virtual Range slopes(double low, double high) const = 0;
  virtual Range line_slopes(double low, double high) const = 0;  // Under it, and over it.
  virtual double least(double low, double high, double c, double m) const = 0;  // Of c act - m z.

  virtual bool bends(double /*low*/, double /*high*/) const { return true; }

  // With these two, the search can move its lines. They are tangents, or else the steepest.
  struct Tangent {
    double slope, at;
    bool under, over;  // Where it lies, near z.
  };
  virtual Tangent tangent(double /*z*/) const { return {}; }
  virtual Range steepest(double low, double high) const { return line_slopes(low, high); }
};

// act(z) is z, or leak * z below 0, and then held between `floor` and `ceiling`; or else `smooth`,
// which keeps between them too.
struct Activation {
  double leak = 1;
  double floor = -kInfinity;
  double ceiling = kInfinity;
  std::shared_ptr<const Smooth> smooth{};
  // As in the checker's Curve.
  double error = 0, roundings = 0, flushes = 0, offset = 0;
  double error_share = 0;  // Of the sum, or of the value.
  bool error_is_of_sum = true;
  double unit = 0;  // Above 0 if the size of a value is its own plus this, and not that of the sum.

  bool curves() const { return smooth != nullptr; }
  bool clips() const { return floor > -kInfinity; }
  double operator()(double z) const {
    return curves() ? smooth->at(z) : std::clamp(z < 0 ? leak * z : z, floor, ceiling);
  }
  double slope_at(double z) const {
    if (curves()) return smooth->slope_at(z);
    return z < floor || z > ceiling ? 0 : (z < 0 ? leak : 1);
  }

  double error_over(double low, double high) const {
    if (error_share == 0) return error;
    if (error_is_of_sum) return error + error_share * std::max(-low, high);
    return error + error_share * std::max(std::abs(smooth->at(low)), std::abs(smooth->at(high)));
  }

  // Holds what is computed over a range. It has no ends if the curve may be undefined there.
  Range image(double low, double high) const {
    if (!curves()) return {(*this)(low), (*this)(high)};
    const auto [least, most] = smooth->image(low, high);
    if (!std::isfinite(most - least)) return {kMinusInfinity, kInfinity};
    const auto margin = [&](double end) {
      if (unit == 0) return error + 0x1p-40;
      return error + error_share * (error_is_of_sum ? std::max(-low, high) : std::abs(end));
    };
    return {std::clamp(least - margin(least), floor, ceiling),
            std::clamp(most + margin(most), floor, ceiling)};
  }

  // Whether a bend is strictly inside the range.
  bool bends(double low, double high) const {
    if (curves()) return smooth->bends(low, high);
    if (!clips()) return leak < 1 && low < 0 && high > 0;
    return high > floor && low < ceiling && (low < floor || high > ceiling);
  }

  // The slope where there is no bend inside.
  double steady_slope(double low, double high) const {
    if (!clips()) return low >= 0 ? 1 : leak;
    return high <= floor || low >= ceiling ? 0 : 1;
  }

  double first_bend(double low) const { return !clips() ? 0 : (low < floor ? floor : ceiling); }

  // The least of c act(z) - m z over a range.
  double least(double low, double high, double c, double m) const {
    if (curves()) return smooth->least(low, high, c, m) - std::abs(c) * error_over(low, high);
    double found = std::min(c * (*this)(low)-m * low, c * (*this)(high)-m * high);
    for (const double bend : {clips() ? floor : 0, clips() ? ceiling : 0}) {
      if (low < bend && bend < high) found = std::min(found, (c - m) * bend);
    }
    return found;
  }
};

}  // namespace search
