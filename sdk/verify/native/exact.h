// The search's side of check/exact.h, which says why these bounds hold. They give nothing away, so
// they can prove a claim that is met with equality.
#pragma once

#include <cstddef>
#include <vector>

#include "relaxation.h"

namespace search {

// Neither is above the true result, and both are exact where a double can be.
double add_down(double a, double b);
double multiply_down(double a, double b);

class ExactBounds {
 public:
  explicit ExactBounds(const Relaxation& relaxation);

  double least(const double* row) const;  // Of the sum of `row` times the outputs.
  Range range_of(std::size_t value) const { return ranges_[value]; }

 private:
  bool is_plain_sum(const Layer& layer, std::size_t j) const;
  double least_sum(const Layer& layer, std::size_t j, double sign);
  std::size_t first_equal(std::size_t output) const;

  const Network& network_;
  std::vector<Range> ranges_;
  std::vector<bool> is_its_sum_;
  Numbers terms_;
};

}  // namespace search
