#include "predictor.h"

namespace ouro::allocator {

unsigned Predictor::predict(Call call, unsigned size_bits) {
  if (!can_read_stack(call)) {
    if (mode_ == Mode::kAudit) ++audit_.unread;
    return kLong;
  }
  const bool is_cached = mode_ != Mode::kExact && own_stack.holds(call.stack);
  const Answers* known = is_cached ? sites_.find(call) : nullptr;
  const Features features = known != nullptr ? known->features
                            : is_cached      ? sites_.learn(call)
                                             : features_on_stack(call);
  const unsigned lifetime = model_.lifetime(features, size_bits);
  if (mode_ == Mode::kAudit) {
    const Features read = features_on_stack(call);
    ++audit_.answers[lifetime];
    if (known == nullptr) ++audit_.unwound;
    if (features != read) ++audit_.other_features;
    if (lifetime != model_.lifetime(read, size_bits)) ++audit_.other_class;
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
