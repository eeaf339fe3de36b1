#pragma once

#include "check/bent.h"

namespace ouro::bounded {

struct Linear : Bent {
  explicit Linear(const Parameters& /*none*/) : Bent(1) {}
  bool keeps_order() const override { return true; }
};

}  // namespace ouro::bounded
