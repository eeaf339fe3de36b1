#pragma once

#include "pieces.h"

namespace search::curves {

inline Activation Elu(const Numbers& given) {
  const auto at = [alpha = given.at(0)](double z, std::size_t piece) -> Pieces::Point {
    if (piece == 1) return {z, 1};
    const double slope = alpha * std::exp(z);
    return {slope - alpha, slope};
  };
  return Pieces::activation({{0}, {1, 0}, at});
}

}  // namespace search::curves
