#pragma once

#include "pieces.h"

namespace search::curves {

inline Activation GeluTanh(const Numbers& /*none*/) {
  const auto at = [](double z, std::size_t /*piece*/) -> Pieces::Point {
    const double scale = 1.5957691216057307, cubic = 0.044715 * z * z;
    const double share = 1 / (1 + std::exp(-scale * z * (1 + cubic)));
    return {z * share, share * (1 + z * (1 - share) * scale * (1 + 3 * cubic))};
  };
  return Pieces::activation({{-1.4185040087908284, 1.4185040087908284}, {-1, 1, -1}, at});
}

}  // namespace search::curves
