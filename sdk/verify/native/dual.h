// Improves a linear bound by gradient ascent: on the slopes at open neurons, on a multiplier for
// each split of a neuron, and on the mixture of a clause's claims. It is only a guide, in float32;
// Relaxation::bound says what its choices prove.
#pragma once

#include <cstddef>
#include <vector>

#include "dense.h"
#include "relaxation.h"

namespace search {

// The region has only the points where sign * (sum - cut) <= 0.
struct NeuronSplit {
  std::size_t neuron;
  float sign;
  float cut;
  float multiplier = 0;
};

// While it lives, a relaxation keeps to these splits.
class Restriction {
 public:
  Restriction(Relaxation& relaxation, const std::vector<NeuronSplit>& splits)
      : neurons_(relaxation.neurons()) {
    for (const NeuronSplit& split : splits) {
      before_.emplace_back(split.neuron, neurons_[split.neuron]);
      relaxation.keep_side(split.neuron, split.sign > 0, split.cut);
    }
  }
  ~Restriction() {
    for (auto each = before_.rbegin(); each != before_.rend(); ++each)
      neurons_[each->first] = each->second;
  }
  Restriction(const Restriction&) = delete;
  Restriction& operator=(const Restriction&) = delete;

 private:
  Neurons& neurons_;
  std::vector<std::pair<std::size_t, Neuron>> before_;
};

// Where an ascent starts, and ends.
struct Guess {
  // For each neuron, or empty. Below 0: the usual one. For a smooth neuron it is the place in its
  // range, from 0 to 1, at which both lines are as near to the curve as they can be.
  Floats slope;
  Numbers mixture;
  std::vector<NeuronSplit> splits;
};

// To bound: a mixture of `count` expressions, rows[n] . outputs - bounds[n].
struct Target {
  const double* rows;
  const double* bounds;
  std::size_t count;
  std::size_t sums_of = SIZE_MAX;  // Over the sums of this layer, and not the outputs.
  const double* paces = nullptr;   // As in a ClaimTable.

  bool is_side(std::size_t n) const { return paces != nullptr && paces[n] > 0; }
};

struct Effort {
  int steps;
  float rate;                // The first step of a slope.
  double enough = 0;         // It stops once the bound is above this.
  bool may_give_up = false;  // If it is plainly not going to get there.
};

class Dual {
 public:
  explicit Dual(const Relaxation& relaxation);
  Dual(const Dual&) = delete;
  Dual& operator=(const Dual&) = delete;

  // Call when the relaxation has changed: as a whole, or in one neuron.
  void prepare();
  void prepare(std::size_t neuron);

  // Returns about the best bound that it found, and leaves `guess` where that was.
  double improve(const Target& target, const Effort& effort, Guess& guess);

  // Of what `improve` has just left in `guess`.
  const Choice& choice(const Guess& guess);
  const float* multiples() const { return multiple_; }  // Of each neuron's value, at its last step.

 private:
  struct Open {  // A neuron with one bend inside its range, so that one of its lines can turn.
    std::size_t neuron;
    float bend, least_slope;
  };
  struct Curved {  // A smooth neuron. Its lines are tangents, or else these two.
    const Smooth* smooth = nullptr;
    float low, width, at_low, at_high;
    float under, under_at, over, over_at;
  };
  struct Moment {
    float mean = 0, square = 0;
    float step(float gradient, int number);
  };

  double backward(const Target& target, const Guess& guess);
  void forward(std::size_t top);
  void turn(const Open& open, float slope);
  void slide(std::size_t neuron, float place);
  void ascend(const Target& target, int step, float rate, Guess& guess);

  const Relaxation& relaxation_;
  const Network& network_;
  std::vector<Open> open_;
  std::vector<Curved> curved_;  // For each neuron.
  Rows sliding_;                // The smooth neurons that matter.
  std::vector<Moment> moments_;
  std::vector<Rows> rows_;  // For each layer, the sums that matter.
  Rows nonzero_;
  Floats under_, under_at_, over_, over_at_, rounding_, bias_, bend_, side_, shift_;
  Floats on_values_, value_;  // For each value: its multiple in the bound, and where that is least.
  float* multiple_;           // The neurons' part of `on_values_`.
  Floats on_sums_, sum_;      // The same for each neuron's sum.
  Floats low_, high_, read_, scratch_, layer_scale_;
  std::vector<Floats> planes_;  // For each node of products, its weights.
  Choice choice_;
  Guess best_;
};

}  // namespace search
