#pragma once

#include "check/bent.h"

namespace ouro::bounded {

struct Relu : Bent {
  explicit Relu(const Parameters& /*none*/) : Bent(0) {}
  bool keeps_order() const override { return true; }
};

}  // namespace ouro::bounded
