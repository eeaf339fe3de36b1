#pragma once

#include "check/bent.h"

namespace ouro::bounded {

// Its parameters are its two ends.
struct Clip : Bent {
  static constexpr std::size_t kParameters = 2;

  explicit Clip(const Parameters& given) : Bent(Interval{given.first, given.second}) {}
  bool is_usable() const override {
    const auto plain = [](double end) { return is_plain(static_cast<float>(end)); };
    return plain(limits_.low) && plain(limits_.high) && limits_.low < limits_.high;
  }
  bool keeps_order() const override { return true; }
};

}  // namespace ouro::bounded
