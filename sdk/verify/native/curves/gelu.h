#pragma once

#include "pieces.h"

namespace search::curves {

inline Activation Gelu(const Numbers& /*none*/) {
  const auto at = [](double z, std::size_t /*piece*/) -> Pieces::Point {
    const double share = std::erfc(-z * std::sqrt(0.5)) / 2;
    return {z * share, share + z * 0.3989422804014327 * std::exp(-z * z / 2)};
  };
  return Pieces::activation({{-std::sqrt(2.0), std::sqrt(2.0)}, {-1, 1, -1}, at});
}

}  // namespace search::curves
