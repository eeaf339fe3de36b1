#pragma once

#include "check/logistic.h"

namespace ouro::bounded {

struct Sigmoid : Logistic {
  explicit Sigmoid(const Parameters& /*none*/) : Logistic(1) {}
  bool keeps_order() const override { return true; }
};

}  // namespace ouro::bounded
