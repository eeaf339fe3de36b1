#pragma once

#include "pieces.h"

namespace search::curves {

inline Activation Power(const Numbers& given) {
  const double p = given.at(0);
  const auto at = [p](double z, std::size_t /*piece*/) -> Pieces::Point {
    if (p == 0.5) return {std::sqrt(z), 0.5 / std::sqrt(z)};
    double less = p > 0 ? z : 1 / (z * (p == -1 ? z : std::sqrt(z)));
    for (int k = 2; k < p; ++k) less *= z;
    return {less * z, p * less};
  };
  const auto is_defined = [p](double low, double high) {
    return p > 1 || std::min(low, high) >= (p > 0 ? 0 : 0x1p-120) ||
           (p == -1 && std::max(low, high) <= -0x1p-120);
  };
  Pieces::Form form{{},         {p == 0.5 ? -1 : 1}, at, false, {0, kInfinity},
                    is_defined, Pieces::kTinyUnit};
  if (std::abs(std::fmod(p, 2)) == 1) {
    form.joints = {0};
    form.curvatures = {-1, 1};
    form.limits.low = kMinusInfinity;
  }
  Activation made = Pieces::activation(form);
  if (p == 0.5) made.error = 0x1p-60;
  return made;
}

}  // namespace search::curves
