// A sparse node: z = W h + b + e, where each sum has a few terms of its own.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "check/marks.h"
#include "check/node.h"

namespace ouro {

class Sparse : public Node {
 public:
  Sparse(const Layer& layer, Arithmetic arithmetic)
      : Node(layer, arithmetic), weights_(layer.weight.begin(), layer.weight.end()) {}

  void enclose(const std::vector<Interval>& read, std::vector<Sum>& sums) const override;
  void pull_back(const double* on_sums, const std::vector<std::size_t>& reads,
                 double* on_values) const final;
  void push_rates(const std::vector<Interval>& read, std::vector<IntervalSum>& sums) const final;
  void pull_slopes(const std::vector<Interval>& sums, std::size_t first,
                   std::vector<IntervalSum>& read) const final;

  // As Dense::pull_lanes. A value whose slot is `dead` is always 0.
  template <class Vectors>
  void pull_lanes(const std::size_t* sums, std::size_t count,
                  const typename Vectors::Lanes* on_sums, const std::uint32_t* slots,
                  std::uint32_t dead, typename Vectors::Lanes* on_values, Marks& touched) const {
    for (std::size_t n = 0; n < count; ++n) {
      const std::size_t first = sums[n] * layer_.inputs;
      for (std::size_t term = first; term < first + layer_.inputs; ++term) {
        const std::uint32_t slot = slots[layer_.columns[term]];
        if (slot == dead) continue;
        on_values[slot] += on_sums[n] * weights_[term];
        touched.add(slot);
      }
    }
  }

 protected:
  // Sum j, from its exact terms, the number of roundings, and what flushing can add.
  Sum with_errors(std::size_t j, const IntervalSum& terms, std::size_t roundings,
                  double flushed) const;

  // Holds the values in a range, and 0 if one of them may be flushed.
  static Interval or_flushed(const Interval& range) {
    return {range.low < kFlush ? std::min(range.low, 0.0) : range.low,
            range.high > -kFlush ? std::max(range.high, 0.0) : range.high};
  }

  // Holds the slope of a sum along the value that one of its terms reads.
  virtual Interval slope_of(std::size_t term) const { return {weights_[term], weights_[term]}; }

  std::vector<double> weights_;  // [outputs][inputs]
};

}  // namespace ouro
