// Boxes of inputs, in the user's units, before their conversion to float32.
#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "check/rounding.h"
#include "spec/spec.h"

namespace ouro {

// Infinity stands for a missing value. So a side that ends there holds that value, and any present
// ones from its low end up to the end of the domain.
using Box = std::vector<Interval>;

inline bool has_missing(const Interval& side) { return side.high == kInfinity; }
inline bool has_present(const Interval& side) { return side.low != kInfinity; }

inline Interval enclosure(const Range& range) {
  Interval side{range.low.enclosure().low, range.high.enclosure().high};
  if (!range.present) side.low = kInfinity;
  if (range.missing) side.high = kInfinity;
  return side;
}

// For each input, the high end of its present values.
inline std::vector<double> tops_of(const SpecSet& set) {
  std::vector<double> tops;
  tops.reserve(set.inputs.size());
  for (const Input& input : set.inputs) tops.push_back(input.range.high.enclosure().high);
  return tops;
}

// The float32 numbers that a guard admits for a range. The proof of any range that contains it
// covers them, because this conversion keeps order and stays inside the enclosure.
inline std::pair<float, float> admitted(const Range& range) {
  return {to_float32(range.low.nearest()), to_float32(range.high.nearest())};
}

inline Box enclose_domain(const SpecSet& set) {
  Box box;
  box.reserve(set.inputs.size());
  for (const Input& input : set.inputs) box.push_back(enclosure(input.range));
  return box;
}

inline Box narrowed(Box domain, const When& when) {
  for (const Narrowing& named : when) domain[named.input] = enclosure(named.range);
  return domain;
}

}  // namespace ouro
