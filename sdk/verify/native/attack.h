// Looks for points that fail a clause, by following the gradient. Whoever uses one confirms it.
#pragma once

#include <cstddef>
#include <random>
#include <vector>

#include "claims.h"
#include "dense.h"

namespace search {

struct Suspect {
  Numbers point;
  double margin = kInfinity;  // About how far it is from failing.
};

class Attack {
 public:
  Attack(const Network& network, const ClaimTable& table, const std::vector<bool>& whole);

  // Boxes are in the user's units. Each keeps in `worst` the point with the least margin so far.
  double probe(std::size_t clause, const Numbers& point, Suspect& worst);
  void descend(std::size_t clause, const Numbers& low, const Numbers& high, Numbers point,
               int steps, Suspect& worst);

  // Moves a point inside the box, to about where no side of the clause holds.
  void project(std::size_t clause, const Numbers& low, const Numbers& high, Numbers& point) const;

  Numbers anywhere(const Numbers& low, const Numbers& high);
  void seed(unsigned value) { random_.seed(value); }

 private:
  // Whether the node reads something that `moved_` marks. It is then marked itself.
  bool moves(std::size_t k);

  const Network& network_;
  const ClaimTable& table_;
  const std::vector<bool>& whole_;
  std::minstd_rand random_{1};  // NOLINT(cert-*): runs must repeat.
  std::vector<Rows> all_rows_;
  Rows rows_;
  std::vector<char> moved_;  // For each value that is an input, and then for each node.
  Floats bias_, sums_, values_, gradient_, read_, multiples_;
  std::vector<Floats> planes_;  // For each node of products: their slopes at the latest point.
  std::size_t leader_ = 0;      // The claim with the most margin at the latest point.
};

}  // namespace search
