// From a call of malloc to a lifetime class.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <utility>

#include "call_sites.h"
#include "lifetime_model.h"
#include "stack.h"

namespace ouro::allocator {

// An audit answers as the fast mode does, and compares each answer with the exact mode's.
enum class Mode { kFast, kExact, kAudit };

struct Audit {
  std::array<std::atomic<std::uint64_t>, kLifetimes> answers{};
  std::atomic<std::uint64_t> other_features{0}, other_class{0}, unread{0}, unwound{0};
};

class Predictor {
 public:
  Predictor(ouroboros::Model model, const std::vector<Module>& modules, Mode mode)
      : model_(std::move(model), modules), sites_(model_), mode_(mode) {}

  // The fast path: no lock, and no allocation. kLifetimes if `predict` is needed.
  unsigned recall(Call call, unsigned size_bits) {
    if (mode_ != Mode::kFast || !own_stack.holds(call.stack)) return kLifetimes;
    Answers* answers = sites_.find(call);
    return answers != nullptr ? model_.lifetime(*answers, size_bits) : kLifetimes;
  }

  // The unwinder may allocate.
  unsigned predict(Call call, unsigned size_bits);

  template <class Visit>
  void each_lock(Visit visit) {
    visit(sites_.lock());
    visit(model_.lock());
  }

  const Limits& limits() const { return model_.limits(); }
  const Audit* audit() const { return mode_ == Mode::kAudit ? &audit_ : nullptr; }

 private:
  Features features_on_stack(Call call) const;

  LifetimeModel model_;
  CallSites sites_;
  Mode mode_;
  Audit audit_;
};

}  // namespace ouro::allocator
