// Bounds that give nothing away, for a claim that is met with equality, such as y >= 0 for a sum of
// ReLUs. They are slow and coarse, so they are only tried on a leaf where a line has failed.
//
// - In float32, each term of a sum is lowered to a multiple of a power of two, coarse enough that
//   every partial sum is a float32 number. Rounding keeps order and leaves those as they are, so no
//   run can end lower. That is exact for terms of one sign, and for short numbers such as 2.5.
// - In integers, a shift rounds the exact ends down.
// - Over the reals, terms may also cancel, back through neurons that are linear on the leaf.
// - Two outputs with the same weights are equal. In float32 that needs the same order of
//   operations, so a back end that may add in any order rejects such a proof.
//
// A sum with a deviation gets none of this, and the importer gives one wherever a runtime may move
// a factor across a matrix, or treat equal outputs differently. Nor does a joint graph. An end that
// no double holds is rounded outwards, so y <= 0.1 for y = x on [0, 0.1] is not proved over the
// reals.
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
