// The search's side of check/hinted_slopes.cpp, which says why these bounds on a rate hold. They
// ask four times the checker's slack, so that it accepts what is proved here.
#pragma once

#include <cstddef>
#include <vector>

#include "rates/layout.h"
#include "relaxation.h"

namespace search::rates {

using Move = std::vector<Range>;  // The rate of each input.

// By slot. NaN stands for the usual multiple.
struct Multiples {
  Floats on_sum, on_rate, weight, centre;
};

Range gates_of(const Activation& act, double low, double high);

class RateBound {
 public:
  // What is bounded is the sum of factor * output, over the region of the relaxation.
  RateBound(const Layout& layout, const Relaxation& relaxation, Numbers factors);

  // Bounds every rate by intervals. The rest needs that, and that the region has not changed since.
  void enter(const Move& move);

  const Move& move() const { return move_; }
  const Numbers& factors() const { return factors_; }
  Range gates(std::size_t slot) const { return gates_[slot]; }
  Range rate_of_sum(std::size_t slot) const { return sums_[slot].range(); }
  Range rate_of_output() const;

  // Both are minus infinity where the checker finds no bound.
  double least_with(const Multiples& hints);
  double least_exactly() const;

  // The least rate at one centred point, to within rounding.
  double least_at(const Numbers& point);

 private:
  struct Rate {
    double middle = 0, radius = 0, size = 0;
    Range range() const { return {middle - radius, middle + radius}; }
  };

  void push(const Stage& stage, const std::vector<Range>& values, std::vector<Rate>& sums);
  void pull(const Stage& stage, Numbers& multiples) const;
  bool squares_are_covered(const Multiples& hints);

  const Layout& layout_;
  const Relaxation& relaxation_;
  Numbers factors_;
  Move move_;
  std::vector<Range> gates_, values_, centred_;
  std::vector<Rate> sums_, rests_;
  Numbers on_values_, on_rates_, room_, matrix_;
  Rows columns_;
};

}  // namespace search::rates
