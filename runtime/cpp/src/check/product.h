// A product node: z = x y + e. For any p and q,
//
//   x y = q x + p y - p q + (x - p) (y - q).
//
// With p and q in the middle of the ranges of x and y, it is a sparse node with a small remainder.
#pragma once

#include <cstddef>
#include <vector>

#include "check/sparse.h"

namespace ouro {

class Product final : public Sparse {
 public:
  Product(const Layer& layer, Arithmetic arithmetic) : Sparse(layer, arithmetic) {
    weights_.resize(layer.columns.size());
  }

  // It rounds once, and the term has room for a source that divides in its place. Each of the four
  // parts above is at most |x| |y| in size, which the slack on `size` has room for.
  void enclose(const std::vector<Interval>& read, std::vector<Sum>& sums) const override {
    sums.resize(layer_.outputs);
    for (std::size_t j = 0; j < layer_.outputs; ++j) {
      const Interval &x = read[2 * j], &y = read[2 * j + 1];
      IntervalSum terms;
      terms.add(1, times(x, y));
      const double flushable = 2 + curve().flushes + largest_size(x) + largest_size(y);
      Sum& sum = sums[j] = with_errors(j, terms, 3 + curve().roundings, kFlush * flushable);
      sum.size *= 4;
      const bool is_zero = largest_size(x) == 0 || largest_size(y) == 0;
      if (!layer_.deviation.empty()) continue;
      if (is_zero || (x.low >= 0 && y.low >= 0)) sum.range.low = std::max(sum.range.low, 0.0);
      if (is_zero) sum.range.high = 0;
    }
  }

  void linearise(const std::vector<Interval>& read) override {
    factors_ = read;
    for (std::size_t j = 0; j < layer_.outputs; ++j) {
      const Interval &x = read[2 * j], &y = read[2 * j + 1];
      const double p = weights_[2 * j + 1] = (x.low + x.high) / 2;
      const double q = weights_[2 * j] = (y.low + y.high) / 2;
      bias_[j] = -p * q;
      remainder_[j] = std::max(x.high - p, p - x.low) * std::max(y.high - q, q - y.low);
    }
  }

  bool has_fixed_weights() const override { return false; }

  Interval slope_of(std::size_t term) const override { return factors_[term ^ 1]; }

 private:
  std::vector<Interval> factors_;
};

}  // namespace ouro
