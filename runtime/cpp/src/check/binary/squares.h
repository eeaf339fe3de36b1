// A rigorous lower bound on a quadratic form in variables from -1 to 1, by Cholesky factorisation.
//
// Write the form as v' M v, where the last entry of v is the constant 1. If elimination meets only
// positive pivots before the last, then M = L L' + p e e' + E, where p is what is left in the last
// entry. L L' is positive semidefinite whatever rounding did to L, so v' M v >= p - sum |E|.
// An entry of E is the error of one chain of subtractions, a square root and a division, so
// sum |E| is a small share of sum |M| + sum |L| |L'| (Higham, Accuracy and Stability of Numerical
// Algorithms, lemma 8.4). No step here depends on M being well conditioned.
#pragma once

#include <cstddef>
#include <vector>

#include "check/work.h"

namespace ouro::binary {

// No chain of operations in this folder is longer than 2^15, so each result is off by less than
// 2^-37 of the summed sizes of its terms. This share of them is given away.
constexpr double kGivenAway = 0x1p-34;

// It stores only a dense *core* of M. Any other variable must have products with the core alone,
// and is eliminated at once: that is the sparsity of the cliques {variable} + core.
class Squares {
 public:
  // The core's variables are numbered from 0, and number `core` is the constant 1.
  Squares(std::size_t core, Work& work);

  // Adds factor * v[i] * v[j], for i <= j.
  void add(std::size_t i, std::size_t j, double factor);

  // Adds square * u^2 + u * (products . v) for a new variable u, and spoils `products`.
  void add_outer(double square, std::vector<double>& products);

  // At most the form, anywhere. It is no finite number if a pivot was not positive. Call it once.
  double least();

 private:
  void eliminate(double pivot, double* row, std::size_t from);

  std::size_t order_;
  Work& work_;
  std::vector<double> upper_;  // [order][order]; only entries with i <= j are used.
  double size_ = 0;            // sum |M| + sum |L| |L'|
};

}  // namespace ouro::binary
