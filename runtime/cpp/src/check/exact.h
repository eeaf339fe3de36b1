// Bounds that give nothing away, for a claim that is met with equality, such as y >= 0 for a sum of
// ReLUs. They are slow and coarse, so they are only tried on a leaf where a line has failed.
// docs/guide/guarantee.md has the argument.
#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "bundle/bundle.h"
#include "check/bounds.h"

namespace ouro {

using Terms = std::vector<std::pair<std::size_t, Interval>>;  // Outputs, and their coefficients.

class ExactBounds {
 public:
  // Over the region of `bounds`, which are those of the bundle's own network. With `any_order`,
  // two sums need not be added up in the same order.
  ExactBounds(const Bundle& bundle, bool any_order, const Bounds& bounds, Work& work);

  double least(const Terms& terms) const;  // Rigorous; or NaN.
  const Interval& range_of(std::size_t value) const { return ranges_[value]; }

 private:
  const Layer& layer(std::size_t k) const { return bundle_.network.nodes[k]; }
  std::size_t value_read(std::size_t k, std::size_t j, std::size_t i) const {
    return wiring_.reads(k)[layer(k).is_dense() ? i : j * layer(k).inputs + i];
  }
  bool is_plain_sum(std::size_t k, std::size_t j) const;
  double least_sum(std::size_t k, std::size_t j, double sign) const;
  std::size_t first_equal(std::size_t output) const;
  void carry_back(std::vector<Interval>& multiples, double& constant) const;

  const Bundle& bundle_;
  const Bounds& bounds_;
  const Wiring& wiring_;
  Work& work_;
  bool float32_, any_order_;
  std::vector<Interval> ranges_;  // For each value.
  std::vector<bool> is_its_sum_;  // Whether the activation changes nothing in the region.
};

// At most the product of any two numbers of these ranges.
double least_product(const Interval& a, const Interval& b);

}  // namespace ouro
