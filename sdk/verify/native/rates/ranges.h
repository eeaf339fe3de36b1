// Narrows the ranges of open neurons to what the splits above leave of them. Each end is a linear
// program of its own, and sixteen are solved at a time, one in each lane.
#pragma once

#include <cstddef>
#include <vector>

#include "rates/ascent.h"
#include "rates/lanes.h"
#include "rates/layout.h"
#include "relaxation.h"

namespace search::rates {

class Narrower {
 public:
  Narrower(const Layout& layout, Relaxation& relaxation);

  // Appends the steps that lead the checker to the same ranges. False if the region is empty.
  // It starts from the point in `starts`.
  bool narrow(const Sides& sides, const Starts& starts, Steps& steps);

 private:
  struct End {
    std::size_t slot;
    bool is_high;
    double width;
  };
  struct Value {
    Lanes fixed, multiple, passed, value;  // The first is the objective's part of the second.
    Lanes point, may_split, under, split, best_under, best_split, best_multiple;
    Moments for_under, for_split;
  };
  struct Sum {
    std::size_t slot;
    float bias, least_under, most_under, under_at, over, over_at;
    float side, end;  // Of its split. The first is over the width of its range.
  };

  void list_sums(std::size_t k, const Sides& sides);
  void ascend(std::size_t k, const End* ends, std::size_t count);
  void pull(const Stage& stage, const std::vector<Sum>& sums, const Rows& read);
  void apply(std::size_t k, const End& end, std::size_t lane, Steps& steps);

  const Layout& layout_;
  Relaxation& relaxation_;
  std::vector<Value> values_;
  std::vector<std::vector<Sum>> sums_;  // For each node, those in play.
  std::vector<Rows> read_;              // And the slots that it reads, but for dead ones.
  // With no neuron open, all that can still close a branch is that its splits contradict each
  // other.
  bool is_last_try_ = false;
  std::size_t last_ = 0;  // The last node in play: that of the ends, or a later one with a split.
  Lanes best_{};
  Floats point_;
  Choice choice_;
  Line line_;
  Hints hints_;
};

}  // namespace search::rates
