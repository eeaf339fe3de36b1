// Bounds on the slopes of a sum of multiples of outputs, over the box that a relaxation has
// entered.
#pragma once

#include <cstddef>
#include <vector>

#include "relaxation.h"

namespace search {

class SlopeJudge {
 public:
  SlopeJudge(const Relaxation& relaxation, Numbers factors);

  // A lower bound on the output's slope as `input` moves in `direction` (1 or -1). If it is below
  // 0, shares out its size times `weight` among the inputs that keep neurons open, in `scores`.
  // Call `rounding` first.
  double least(std::size_t input, double direction, double weight, double* scores);

  // The most that rounding can move the output.
  double rounding();

 private:
  struct Rates {
    Numbers low, high, size;
  };

  void spread(const Numbers& matrix, const Rates& from, std::size_t width, Rates& to) const;
  void push(std::size_t k);
  void pull(std::size_t k);
  Range slope_of(std::size_t k, std::size_t term) const;
  Range gates(std::size_t k, std::size_t j) const;
  void gate(std::size_t k, const double* low, const double* high, double* to_low,
            double* to_high) const;

  const Relaxation& relaxation_;
  const Network& network_;
  const std::vector<Layer>& nodes_;
  Numbers factors_;
  std::size_t output_ = 0;    // The number of its value, if it is just one output.
  std::vector<Rates> rates_;  // Of each node's sums.
  Rates forwards_, back_;     // For each value: its rate, and the output's slope along it.
  Rates own_, read_;
  Numbers row_, on_read_, scores_;
};

}  // namespace search
