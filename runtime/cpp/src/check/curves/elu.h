#pragma once

#include "check/smooth.h"

namespace ouro::bounded {

// z, or alpha (e^z - 1) below 0. Its parameter is alpha.
struct Elu : Smooth {
  static constexpr std::size_t kParameters = 1;

  explicit Elu(const Parameters& given)
      : Smooth({{0, 1}, {kInfinity, 0}}, Error::kOfSum), alpha(given.first) {}
  bool is_usable() const override { return 0x1p-20 <= alpha && alpha <= 4; }

  Point at(double z, std::size_t piece) const override {
    if (piece == 1) return {z, 1};
    const double slope = alpha * exp_of(z);
    return {slope - alpha, slope};
  }

  double alpha;
};

}  // namespace ouro::bounded
