#pragma once

#include "activation.h"

namespace search::curves {

inline Activation Clip(const Numbers& ends) {
  Activation made{1, ends.at(0), ends.at(1)};
  made.offset = std::abs(made(0));
  return made;
}

}  // namespace search::curves
