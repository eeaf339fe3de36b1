#pragma once

#include "pieces.h"

namespace search::curves {

inline Activation Silu(const Numbers& /*none*/) {
  const auto at = [](double z, std::size_t /*piece*/) -> Pieces::Point {
    const double share = 1 / (1 + std::exp(-z));
    return {z * share, share * (1 + z * (1 - share))};
  };
  return Pieces::activation({{-2.3993572805154677, 2.3993572805154677}, {-1, 1, -1}, at});
}

}  // namespace search::curves
