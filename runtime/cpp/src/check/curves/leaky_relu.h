#pragma once

#include "check/bent.h"

namespace ouro::bounded {

// Its parameter is the leak: the slope below 0.
struct LeakyRelu : Bent {
  static constexpr std::size_t kParameters = 1;
  static constexpr float kMinLeak = 0x1p-20F;

  // Inference rounds leak * z. That is the exact activation of a z which is rounded once more, and
  // which a flush moves 1 / leak times as far.
  explicit LeakyRelu(const Parameters& given) : Bent(given.first) {
    roundings = 1;
    flushes = 1 / kMinLeak;
  }
  bool is_usable() const override { return kMinLeak <= leak_ && leak_ <= 1; }
  bool keeps_order() const override { return true; }
};

}  // namespace ouro::bounded
