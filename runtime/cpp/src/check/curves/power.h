#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "check/smooth.h"

namespace ouro::bounded {

// z^p. Its parameter p is -1, -1/2, 1/2, or a whole number from 2 to 8.
struct Power : Smooth {
  static constexpr std::size_t kParameters = 1;

  explicit Power(const Parameters& given)
      : Smooth(pieces(given.first), Error::kOfValue), p(given.first) {
    if (p == 0.5) error = 0x1p-60;  // The root of what is flushed.
    if (std::abs(std::fmod(p, 2)) != 1) limits_.low = 0;
    cost = 4096;
  }
  bool is_usable() const override {
    return p == -1 || std::abs(p) == 0.5 || (p >= 2 && p <= 8 && p == std::floor(p));
  }
  bool is_defined(const Interval& sum) const override {
    if (p > 1) return true;
    if (p == -1 && std::max(sum.low, sum.high) <= -0x1p-120) return true;
    return std::min(sum.low, sum.high) >= (p > 0 ? 0 : 0x1p-120);
  }

  Point at(double z, std::size_t /*piece*/) const override {
    if (p == 0.5) return {std::sqrt(z), 0.5 / std::sqrt(std::abs(z))};
    if (p < 0) {
      const double value = 1 / (p == -1 ? z : std::sqrt(z));
      return {value, p * value / z};
    }
    double less = 1;
    for (int k = 1; k < p; ++k) less *= z;
    return {less * z, p * less};
  }

  static std::vector<Piece> pieces(double p) {
    if (std::abs(std::fmod(p, 2)) == 1) return {{0, -1}, {kInfinity, 1}};
    return {{kInfinity, p == 0.5 ? -1 : 1}};
  }

  double p;
};

}  // namespace ouro::bounded
