#pragma once

#include "pieces.h"

namespace search::curves {

inline Activation Softplus(const Numbers& /*none*/) {
  const auto at = [](double z, std::size_t /*piece*/) -> Pieces::Point {
    const double small = std::exp(-std::abs(z));
    return {std::max(z, 0.0) + std::log1p(small), (z > 0 ? 1 : small) / (1 + small)};
  };
  return Pieces::activation({{}, {1}, at, true, {0, kInfinity}});
}

}  // namespace search::curves
