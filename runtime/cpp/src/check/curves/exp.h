#pragma once

#include <algorithm>
#include <cfloat>

#include "check/smooth.h"

namespace ouro::bounded {

// e^min(z, top). Its parameter is top. With 0 it gives a probability from its logarithm.
struct Exp : Smooth {
  static constexpr std::size_t kParameters = 1;

  explicit Exp(const Parameters& given)
      : Smooth({{given.first, 1}, {kInfinity, 0}}, Error::kOfValue), top(given.first) {
    limits_ = {0, top == 0 ? 1 : kInfinity};
  }
  bool is_usable() const override { return top == 0 || top == FLT_MAX; }
  bool is_defined(const Interval& sum) const override { return std::min(sum.high, top) < 100; }

  Point at(double z, std::size_t piece) const override {
    const double value = exp_of(std::min(z, top));
    return {value, piece == 0 ? value : 0};
  }

  double top;
};

}  // namespace ouro::bounded
