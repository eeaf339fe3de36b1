#include "check/binary/squares.h"

#include <cmath>

#include "check/bounds.h"
#include "check/rounding.h"
#include "check/vectors.h"

namespace ouro::binary {

Squares::Squares(std::size_t core, Work& work) : order_(core + 1), work_(work) {
  work.spend(order_ * order_);
  upper_.resize(order_ * order_);
}

void Squares::add(std::size_t i, std::size_t j, double factor) {
  upper_[i * order_ + j] += i == j ? factor : factor / 2;
  size_ += std::abs(factor);
}

void Squares::add_outer(double square, std::vector<double>& products) {
  size_ += std::abs(square);
  for (double& product : products) {
    size_ += std::abs(product);
    product /= 2;
  }
  eliminate(square, products.data(), 0);
}

double Squares::least() {
  for (std::size_t k = 0; k + 1 < order_; ++k) {
    eliminate(upper_[k * order_ + k], &upper_[k * order_], k + 1);
  }
  return upper_.back() - (kGivenAway * size_ + kUnderflow);
}

// Turns the entries of `row` from `from` on into a column of L, and takes its square from the core.
void Squares::eliminate(double pivot, double* row, std::size_t from) {
  if (!(pivot > 0)) size_ = kInfinity;
  if (!(size_ < kInfinity)) return;
  [[maybe_unused]] const FlushedResults quick{};
  const double root = std::sqrt(pivot);
  double length = root;
  std::size_t cost = 8 * order_;
  for (std::size_t i = from; i < order_; ++i) {
    if (row[i] == 0) continue;
    row[i] /= root;
    length += std::abs(row[i]);
    cost += order_ - i;
  }
  size_ += length * length;
  work_.spend(cost);
  vectorised([&, order = order_] {
    const double* __restrict column = row;
    for (std::size_t i = from; i < order; ++i) {
      const double factor = column[i];
      if (factor == 0) continue;
      double* __restrict into = &upper_[i * order];
      for (std::size_t j = i; j < order; ++j) into[j] -= factor * column[j];
    }
  });
}

}  // namespace ouro::binary
