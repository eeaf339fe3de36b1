// The search's linear relaxation of a network over one region, with the float32 rounding term.
//
// It finds the same ranges for neurons as the checker does, to the last few bits, and asks four
// times the checker's slack of a claim. So the checker accepts what is proved here. Nothing is
// trusted: a mistake can only end in `unknown`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "network.h"

namespace search {

constexpr double kTiny = 0x1p-790;

// For its sum z, from `low` to `high`: under z + under_at <= act(z) <= over z + over_at.
struct Neuron {
  double low, high;
  double size, value_size, rounding;
  double under, under_at, over, over_at;
  double gap;     // The most by which a chord misses the activation. Above 0 if the neuron is open.
  bool is_fixed;  // As in the checker.
};
using Neurons = std::vector<Neuron>;

// A lower bound that is linear in the inputs, and where it loses against the truth.
struct Line {
  Numbers slope;     // For each input.
  Numbers weight;    // For each neuron: the multiple of its value that the bound went through.
  double least = 0;  // Over the box.
  double noise = 0;  // The loss to rounding terms and slack.
};

// For each neuron: slopes for its two lines, or NaN for the usual ones; and then a `shift` on
// top of multiple * slope.
struct Choice {
  Floats under, over, shift;
};

// The same as a certificate has it: (n, the shift of neuron n), or (-1 - n, its slope).
using Hints = std::vector<std::pair<std::int32_t, float>>;

class Relaxation {
 public:
  explicit Relaxation(const Network& network);

  // Boxes are in the user's units. Both are false if overflow is not excluded or the time is up,
  // and then nothing is known. `refresh` keeps what `neurons` holds, if anything.
  bool enter(const double* low, const double* high);
  bool refresh(const double* low, const double* high);
  void move_to(const double* low, const double* high);

  // From here on, the region is only where the neuron's sum is on one side of the cut.
  void keep_side(std::size_t neuron, bool below, double cut);

  // Bounds from below the sum of `row` times the outputs; or, with `sums_of`, times the sums of
  // that layer. With a `choice`, it writes the `hints` that lead the checker to the same bound.
  void bound(const double* row, Line& line, const Choice* choice = nullptr, Hints* hints = nullptr,
             std::size_t sums_of = SIZE_MAX);

  // Each sum is within its remainder of its weights times what it reads, plus its bias. For
  // products, `linearise` fits those to what is known now.
  void linearise() const;
  const Numbers& weights(std::size_t k) const {
    return network_.nodes[k].has_planes() ? planes_[k] : network_.nodes[k].weight;
  }
  double bias(std::size_t neuron) const { return bias_[neuron]; }
  double remainder(std::size_t neuron) const { return remainder_[neuron]; }
  Range range_of(std::size_t value) const;
  // Whether the node is as good as constant on the box, by the checker's rule. Its lines are level.
  bool is_fixed(std::size_t k) const { return fixed_[k] != 0; }
  // Whether only fixed nodes read a fixed one, so that no bound comes to it.
  bool is_aside(std::size_t k) const { return is_fixed(k) && feeds_[k + 1] == 0; }
  std::size_t latest_node() const { return latest_node_; }  // That a refresh has come to.

  // After a refresh: shares out `loss` among the inputs that keep an open neuron open.
  void score_inputs_of(std::size_t neuron, double loss, double* scores) const;
  void score_inputs_of_factors(std::size_t neuron, double loss, double* scores) const;
  void score_inputs(const Line& line, double* scores) const;

  const Network& network() const { return network_; }
  Neurons& neurons() { return neurons_; }
  const Neurons& neurons() const { return neurons_; }
  const Numbers& low() const { return low_; }  // Centred.
  const Numbers& high() const { return high_; }
  double width(std::size_t input) const { return high_[input] - low_[input]; }

 private:
  static constexpr std::size_t kNoSlot = SIZE_MAX;

  struct Column {
    const double* weights;
    std::size_t value, slot;
  };

  bool enclose(std::size_t k, bool inherit);
  bool enclose_sparse(std::size_t k, bool inherit);
  void linearise(std::size_t k) const;
  void linearise_twins(std::size_t k) const;
  bool is_open_pair(const Layer& layer, std::size_t j) const;
  const Neuron& read_by(const Layer& layer, std::size_t j, std::size_t term) const {
    return neurons_[layer.columns[j * layer.inputs + term] - low_.size()];
  }
  void score_inputs_of_pair(std::size_t neuron, double loss, double* scores) const;
  void settle_factors(std::size_t k);
  bool settle_open(std::size_t k);
  bool settle(std::size_t k);
  std::size_t note_columns(std::size_t k);
  std::size_t next_mark(std::size_t slot, std::size_t end) const {
    for (; slot < end; slot = (slot | 63) + 1) {
      if (const std::uint64_t rest = marks_[slot / 64] >> slot % 64)
        return slot + static_cast<std::size_t>(__builtin_ctzll(rest));
    }
    return end;
  }
  template <std::size_t Bytes>
  void settle_some(std::size_t k, const std::size_t* which, std::size_t count);
  void settle_four(std::size_t k, const std::size_t* which, std::size_t count);

  const Network& network_;
  Numbers low_, high_;
  Neurons neurons_;
  std::vector<Range> values_;
  // The values that are not always 0 have slots, in order. Those of the inputs come first.
  std::vector<Rows> live_;  // The inputs, and then for each node, its own that have one.
  Rows slots_, first_slot_;
  std::vector<std::vector<Column>> columns_;  // For each node, those that it reads.
  std::vector<std::size_t> open_;
  std::vector<std::size_t> influence_at_;  // For each open neuron, its place in `influence_`.
  Numbers influence_;                      // Each input's part in the range of a sum.
  Numbers by_curves_;  // The part that comes from its curves, for the sums that are being bounded.
  Numbers sums_, row_, multiples_;
  Rows in_play_, wide_;  // The second has the inputs that can be split, as `influence_` does.
  Numbers on_sums_, on_values_;       // A vector for each slot, and all zeros between two bounds.
  std::vector<std::uint64_t> marks_;  // In a graph: a bit for each slot that may not be zeros.
  mutable std::vector<Numbers> planes_;
  mutable Numbers bias_, remainder_;
  std::vector<char> fixed_, feeds_, reached_;
  std::size_t latest_node_ = 0;
  bool first_reads_all_;  // Whether the first node reads every input.
};

}  // namespace search
