#pragma once

#include "activation.h"

namespace search::curves {

inline Activation Linear(const Numbers& /*none*/) { return {1}; }

}  // namespace search::curves
