#pragma once

#include "pieces.h"

namespace search::curves {

inline Activation Exp(const Numbers& given) {
  const double top = given.at(0);
  const auto at = [top](double z, std::size_t piece) -> Pieces::Point {
    const double value = std::exp(std::min(z, top));
    return {value, piece == 0 ? value : 0};
  };
  const auto is_defined = [top](double /*low*/, double high) { return std::min(high, top) < 100; };
  return Pieces::activation(
      {{top}, {1, 0}, at, false, {0, std::exp(top)}, is_defined, Pieces::kTinyUnit});
}

}  // namespace search::curves
