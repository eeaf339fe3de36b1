#pragma once

#include "check/logistic.h"

namespace ouro::bounded {

struct Tanh : Logistic {
  explicit Tanh(const Parameters& /*none*/) : Logistic(2) {}
  bool keeps_order() const override { return true; }
};

}  // namespace ouro::bounded
