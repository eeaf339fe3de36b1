#pragma once

#include "pieces.h"

namespace search::curves {

inline Activation Log(const Numbers& /*none*/) {
  const auto at = [](double z, std::size_t /*piece*/) { return Pieces::Point{std::log(z), 1 / z}; };
  const auto is_defined = [](double low, double high) {
    return std::min(low, high) >= 0x1p-120 && high <= 0x1p126;
  };
  return Pieces::activation({{}, {-1}, at, false, {kMinusInfinity, kInfinity}, is_defined});
}

}  // namespace search::curves
