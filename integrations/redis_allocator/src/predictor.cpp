#include "predictor.h"

namespace ouro::allocator {

unsigned Predictor::predict(Call call, unsigned size_bits) {
  if (!can_read_stack(call)) {
    if (mode_ == Mode::kAudit) ++audit_.unread;
    return kLong;
  }
  if (mode_ == Mode::kExact || !own_stack.holds(call.stack)) {
    const unsigned lifetime = model_.lifetime(features_on_stack(call), size_bits);
    if (mode_ == Mode::kAudit) ++audit_.answers[lifetime];
    return lifetime;
  }
  Answers* answers = sites_.find(call);
  if (answers == nullptr) answers = sites_.learn(call);
  const unsigned lifetime = answers != nullptr ? model_.lifetime(*answers, size_bits) : kLong;
  if (mode_ == Mode::kAudit) {
    const Features features = features_on_stack(call);
    ++audit_.answers[lifetime];
    if (answers == nullptr || answers->features != features) ++audit_.other_features;
    if (lifetime != model_.lifetime(features, size_bits)) ++audit_.other_class;
  }
  return lifetime;
}

Features Predictor::features_on_stack(Call call) const {
  Features features = 0;
  each_frame(call, [&](std::uintptr_t address, std::uintptr_t) {
    features |= model_.features_of(address);
    return true;
  });
  return features;
}

}  // namespace ouro::allocator
