#pragma once

#include "activation.h"

namespace search::curves {

inline Activation LeakyRelu(const Numbers& leak) {
  Activation made{leak.at(0)};
  made.roundings = 1;
  made.flushes = 0x1p20;
  return made;
}

}  // namespace search::curves
