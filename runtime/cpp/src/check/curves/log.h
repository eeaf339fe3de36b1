#pragma once

#include <algorithm>

#include "check/smooth.h"

namespace ouro::bounded {

// The natural logarithm.
struct Log : Smooth {
  explicit Log(const Parameters& /*none*/) : Smooth({{kInfinity, -1}}, Error::kOfValue) {
    error = kComputedShare;
    unit_ = 1;
  }
  bool is_defined(const Interval& sum) const override {
    return std::min(sum.low, sum.high) >= 0x1p-120 && sum.high <= 0x1p126;
  }

  Point at(double z, std::size_t /*piece*/) const override { return {log_of(z), 1 / z}; }
};

}  // namespace ouro::bounded
