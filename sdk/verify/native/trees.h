// Branch and bound on one target, always at the leaf whose bound is lowest. So it can stop at any
// time, with the best bound that so many splits give.
#pragma once

#include <cstddef>
#include <queue>
#include <utility>
#include <vector>

#include "splitting.h"

namespace search {

class Tree {
 public:
  struct Twig {
    Prospect prospect;      // Of a leaf.
    NeuronSplit split{};    // Of any other.
    std::size_t lower = 0;  // Then the place of the first of its two parts.
  };

  // It takes the guess of the trial, which has been improved.
  Tree(Splitter& splitter, Trial& root);

  // Until it has that many splits, or its bound is above `enough`.
  void grow(std::size_t splits, double enough, const Network& network);

  double least() const { return -leaves_.top().first; }
  const std::vector<Twig>& twigs() const { return twigs_; }  // The first is the root.

 private:
  void add(Trial& trial, const Floats& merit);

  Splitter& splitter_;
  Target target_;
  std::vector<Twig> twigs_;
  std::priority_queue<std::pair<double, std::size_t>> leaves_;
};

}  // namespace search
