#pragma once

#include <stdexcept>

#include "activation.h"

namespace search::curves {

inline Activation Sign(const Numbers& /*at_zero*/) {
  throw std::invalid_argument("a binary network has a search of its own, in verify/binary");
}

}  // namespace search::curves
