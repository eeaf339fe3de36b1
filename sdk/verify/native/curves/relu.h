#pragma once

#include "activation.h"

namespace search::curves {

inline Activation Relu(const Numbers& /*none*/) { return {0}; }

}  // namespace search::curves
