// A checked bundle, tied to the addresses of this process by its names:
//
//   size_bits@BUILD          The first input. BUILD is the start of the executable's build ID.
//   LABEL@BUILD:FIRST-LAST   Any other: code between two hexadecimal addresses, in a file that is
//                            loaded at start-up.
//
// The outputs are brief<10ms, short<1000ms, medium<60000ms and long, or the like. The largest wins.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <vector>

#include "lock.h"
#include "modules.h"
#include "ouroboros.hpp"
#include "ouroboros_int.h"
#include "pages.h"

namespace ouro::allocator {

// A bit for each input after the size: whether its code is on the stack.
using Features = std::uint64_t;

// The input for a size is bits_for(size). Objects above a huge page need no class.
constexpr unsigned kMostSizeBits = bits_for(kHugePage);

// What the network has said of one set of features.
struct Answers {
  Features features = 0;
  std::array<std::atomic<std::uint8_t>, kMostSizeBits + 1> by_size{};  // The class plus 1, or 0.
};

class LifetimeModel {
 public:
  // Throws if the bundle is no lifetime model, or is for other builds than `modules`.
  LifetimeModel(ouroboros::Model model, const std::vector<Module>& modules);
  LifetimeModel(const LifetimeModel&) = delete;
  LifetimeModel& operator=(const LifetimeModel&) = delete;
  ~LifetimeModel();

  const Limits& limits() const { return limits_; }
  Features features_of(std::uintptr_t return_address) const;

  // Null if the table of answers is full.
  Answers* answers_for(Features features);

  unsigned lifetime(Answers& answers, unsigned size_bits) {
    const unsigned known = answers.by_size[size_bits].load(std::memory_order_relaxed);
    return known != 0 ? known - 1 : remember(answers, size_bits);
  }
  unsigned lifetime(Features features, unsigned size_bits);

  Lock& lock() { return lock_; }

 private:
  void read_inputs(const std::vector<Module>& modules);
  void read_outputs();
  unsigned remember(Answers& answers, unsigned size_bits);
  unsigned run(Features features, unsigned size_bits);

  ouroboros::Model model_;
  Limits limits_{};
  std::vector<std::uintptr_t> edges_;  // Sorted.
  std::vector<Features> between_;      // Before each edge, and after the last.
  Lock lock_;                          // For what follows.
  std::vector<ouro_int_term> scratch_;
  struct Table;
  Table* table_ = nullptr;
};

}  // namespace ouro::allocator
