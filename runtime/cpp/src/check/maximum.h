// The larger of two values, or the logarithm of the sum of their exponentials:
//
//   max(a, b) = b + relu(a - b),    log(e^a + e^b) = b + softplus(a - b).
//
// Inference computes the left side, which loses nothing if b is far below a. Bounds go through the
// right side, whose last term is a neuron, and can be split. No other node reads that neuron, so a
// run is the one in which it has no error.
#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "check/sparse.h"

namespace ouro {

class Maximum final : public Sparse {
 public:
  // Of 1 + |a| + |b|: what inference may lose in a logarithm of a sum.
  static constexpr double kLogSumError = 0x1p-21;

  Maximum(const Layer& layer, Arithmetic arithmetic) : Sparse(layer, arithmetic) {
    for (std::size_t j = 0; j < layer.outputs; ++j) weights_.insert(weights_.end(), {0, 1, 1});
  }

  void enclose(const std::vector<Interval>& read, std::vector<Sum>& sums) const override {
    sums.resize(layer_.outputs);
    const bool is_max = layer_.op == Operator::kMax;
    for (std::size_t j = 0; j < layer_.outputs; ++j) {
      const Interval &a = read[3 * j], &b = read[3 * j + 1], &gap = read[3 * j + 2];
      const double size = largest_size(a) + largest_size(b) + (is_max ? 0 : 1);
      const double flushed = kFlush * (2 + curve().flushes);
      const double share = (is_max ? 0 : kLogSumError) + share_lost(2 * curve().roundings);
      const double own = float32_ ? share * size + flushed : 0;
      const double rounding = with_deviation(own, layer_, j, size, flushed);
      const double terms = size + largest_size(gap);
      const double margin = rounding + kLeastSlack * (terms + rounding) + kUnderflow;
      Interval ends{std::max(a.low, b.low), std::max(a.high, b.high)};
      if (is_max && layer_.deviation.empty() && curve().roundings == 0) {
        ends = or_flushed(ends);
      } else {
        ends = {ends.low - margin, ends.high + (is_max ? 0 : 0.7) + margin};
      }
      sums[j] = {{std::max(ends.low, b.low + gap.low - margin),
                  std::min(ends.high, b.high + gap.high + margin)},
                 rounding,
                 terms + margin};
    }
  }
};

}  // namespace ouro
