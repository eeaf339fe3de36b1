#pragma once

#include "logistic.h"

namespace search::curves {

inline Activation Sigmoid(const Numbers& /*none*/) { return Logistic::activation(1); }

}  // namespace search::curves
