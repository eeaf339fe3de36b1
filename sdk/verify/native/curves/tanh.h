#pragma once

#include "logistic.h"

namespace search::curves {

inline Activation Tanh(const Numbers& /*none*/) { return Logistic::activation(2); }

}  // namespace search::curves
