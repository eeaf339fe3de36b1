// The work limit: a hostile certificate may cost its reader only so much.
#pragma once

#include <cstdint>
#include <string>

#include "error.h"

namespace ouro {

class Work {
 public:
  // Called every few milliseconds of any check, which it can end by throwing an Error. Only the
  // Python module sets it, once, in its own copy of the runtime.
  static inline void (*pause)() = nullptr;

  explicit Work(std::uint64_t limit) : limit_(limit) {}

  // Call before doing the work. The unit is about the time of one multiply-add.
  void spend(std::uint64_t amount) {
    if (amount > limit_ - spent_) {
      throw Error(OURO_ERROR_LIMIT, "checking needs more than the work limit of " +
                                        std::to_string(limit_) + ": raise it to go on");
    }
    const bool now_and_then = (spent_ >> 24) != ((spent_ + amount) >> 24);
    spent_ += amount;
    if (now_and_then && pause != nullptr) pause();
  }

  std::uint64_t spent() const { return spent_; }

 private:
  std::uint64_t limit_;
  std::uint64_t spent_ = 0;
};

}  // namespace ouro
