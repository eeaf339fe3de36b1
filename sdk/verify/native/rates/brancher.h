// One thread's part in a branch and bound on a rate: it closes a branch, or splits it in two. What
// it does depends on that branch alone, so a proof is the same however the threads share the work.
#pragma once

#include <array>
#include <cstddef>
#include <optional>

#include "rates/ascent.h"
#include "rates/bound.h"
#include "rates/layout.h"
#include "rates/ranges.h"
#include "relaxation.h"

namespace search::rates {

// What is to be shown: the rate of the sum of factor * output is at least the goal.
struct Task {
  Layout layout;
  Numbers factors;
  double goal = 0;
  double scale = 1;        // About the spread of the rate.
  bool by_inputs = false;  // Whether so few inputs vary that it pays to split those.
};

struct Branch {
  Numbers low, high;  // In the user's units.
  Move move;
  Neurons neurons;  // What the checker knows when it comes here.
  Sides sides;
  Starts starts;
  bool box_is_new = false;  // Since `neurons` were bounded.
  int depth = 0;
  int since_narrowed = 2;        // Splits of neurons.
  double shortfall = kInfinity;  // Of the bound above it, over the scale.
};

struct Outcome {
  Steps steps;
  std::optional<std::array<Branch, 2>> parts;
  std::size_t harder = 0;  // Of the parts.
  bool is_stuck = false;
  double rate = kInfinity;  // The true one at `point`, which is centred.
  Numbers point;
};

class Brancher {
 public:
  explicit Brancher(const Task& task);

  Outcome take(Branch branch, double goal);

 private:
  bool closes(Branch& branch, double goal, Outcome& outcome);
  void write_leaf(Steps& steps) const;
  void split(Branch& branch, Outcome& outcome);
  std::size_t best_input(const Branch& branch, const Floats& losses) const;
  std::size_t widest_input(const Branch& branch) const;
  std::optional<std::size_t> best_slot(const Branch& branch, const Floats& losses) const;

  const Task& task_;
  Relaxation relaxation_;
  RateBound bound_;
  Ascent ascent_;
  Narrower narrower_;
};

}  // namespace search::rates
