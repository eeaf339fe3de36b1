// A subtree bounds the output's rate from below on its region: a box, less where a neuron's sum is
// on the other side of a split. The least over all leaves holds in the whole box.
//
// At almost every point, each sum is away from its bends or does not change at all. Either way, any
// leaf that holds the point has the right rate for its value. The network is Lipschitz, so a bound
// on the rate at almost every point, times the length of a move, bounds the change over that move.
#include "check/slope_tree.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <utility>
#include <vector>

#include "check/rounding.h"

namespace ouro {
namespace {

constexpr std::size_t kMaxKept = std::size_t{1} << 22;  // Neurons, over all levels of a tree.

Interval side_of(double cut, bool is_upper) {
  return is_upper ? Interval{cut, kInfinity} : Interval{-kInfinity, cut};
}

class Walk {
 public:
  Walk(Box box, Box move, Slopes& slopes, Replay& replay)
      : slopes_(slopes),
        bounds_(replay.bounds),
        proof_(replay.proof),
        work_(replay.work),
        box_(std::move(box)),
        move_(std::move(move)),
        whole_(box_.size()) {}

  // Leaves the box and the move as it found them.
  // NOLINTBEGIN(misc-no-recursion): the depth is limited.
  double least_rate(int depth) {
    bounds_.move_to(box_);
    for (;;) {
      switch (const std::int32_t step = proof_.step(depth)) {
        case Certificate::kRefresh:
          bounds_.refresh(box_);
          break;
        case Certificate::kTighten:
          tighten();
          break;
        case Certificate::kLeaf:
          return bounds_.region_is_empty() ? kInfinity : bounded(slopes_.least_by_intervals(move_));
        case Certificate::kHintedLeaf:
          return hinted_leaf();
        case Certificate::kSplitNeuron:
          return split_neuron(depth);
        case Certificate::kSplitMove:
          return split_move(depth);
        default:
          const Proof::Split parts = proof_.split(step, box_, whole_);
          return either(box_[parts.input], parts.lower, parts.upper, depth);
      }
    }
  }

 private:
  // `choose(is_upper)` narrows the region to one part.
  template <class Choose>
  double both_parts(int depth, const Choose& choose) {
    work_.spend(16 * bounds_.neuron_count());
    if (static_cast<std::size_t>(depth) * bounds_.neuron_count() > kMaxKept) {
      throw Error(OURO_ERROR_LIMIT, "a proof needs too much memory");
    }
    Knowledge known = bounds_.knowledge();
    choose(false);
    const double lower = least_rate(depth + 1);
    bounds_.knowledge() = std::move(known);
    choose(true);
    return std::min(lower, least_rate(depth + 1));
  }

  double either(Interval& side, Interval lower, Interval upper, int depth) {
    const Interval whole = side;
    const double least = both_parts(depth, [&](bool is_upper) { side = is_upper ? upper : lower; });
    side = whole;
    return least;
  }

  // At each point the sum is at most the cut, or at least the cut.
  double split_neuron(int depth) {
    const std::size_t neuron = proof_.operand(bounds_.neuron_count(), "the split names no neuron");
    const double cut = cut_of_sum(neuron);
    return both_parts(depth,
                      [&](bool upper) { bounds_.restrict_sum(neuron, side_of(cut, upper)); });
  }

  // At almost every point the rate is linear in the move, so it is least at an end of each side.
  double split_move(int depth) {
    Interval& side = move_[proof_.operand(move_.size(), "the split names no input")];
    return either(side, {side.low, side.low}, {side.high, side.high}, depth);
  }
  // NOLINTEND(misc-no-recursion)

  // A count, and then that many words: 14 bits name a neuron, 2 the kind of hint, and 16 are the
  // upper half of a float32.
  template <class Take>
  void read_hints(const Take& take) {
    const std::size_t neurons = bounds_.neuron_count();
    for (std::size_t left = proof_.operand(4 * neurons + 1, "there are more hints than neurons");
         left > 0; --left) {
      const auto word = static_cast<std::uint32_t>(proof_.step(0));
      const std::uint32_t bits = word << 16;
      float number = 0;
      std::memcpy(&number, &bits, sizeof number);
      if (word >> 18 >= neurons) proof_.reject("a hint names no neuron");
      if (!std::isfinite(number)) proof_.reject("a hint is not finite");
      take(word >> 18, word >> 16 & 3, number);
    }
  }

  // Cuts one end off a range, where no point is beyond the cut. The operand is twice the neuron's
  // number, plus 1 for the high end.
  void tighten() {
    const std::size_t end = proof_.operand(2 * bounds_.neuron_count(), "the step names no neuron");
    const bool is_high = end % 2 == 1;
    const double cut = cut_of_sum(end / 2);
    Hints hints;
    read_hints([&](std::size_t neuron, unsigned kind, double number) {
      if (kind > 1) proof_.reject("a range takes no squares");
      hints.push_back({neuron, kind == 1, number});
    });
    hints.push_back({end / 2, false, is_high ? -1.0 : 1.0});
    const Neuron whole = bounds_.knowledge()[end / 2];
    bounds_.restrict_sum(end / 2, side_of(cut, is_high));
    if (!bounds_.show_empty_region(hints)) {
      proof_.reject("the bounds do not show that what is cut off is empty");
    }
    bounds_.knowledge()[end / 2] = whole;
    bounds_.restrict_sum(end / 2, side_of(cut, !is_high));
  }

  double cut_of_sum(std::size_t neuron) {
    work_.spend(bounds_.cost_of_cut(neuron));
    return proof_.cut_of_sum();
  }

  double hinted_leaf() {
    const std::size_t squared = proof_.operand(bounds_.node_count(), "the leaf names no node");
    work_.spend(16 * bounds_.neuron_count());
    std::vector<RateHint> hints(bounds_.neuron_count());
    read_hints([&](std::size_t neuron, unsigned kind, double number) {
      if (kind == 2 && number < 0) proof_.reject("the weight of a square is negative");
      if (kind == 0) hints[neuron].on_sum = number;
      if (kind == 1) hints[neuron].on_rate = number;
      if (kind == 2) hints[neuron].weight = number;
      if (kind == 3) hints[neuron].centre = number;
    });
    if (bounds_.region_is_empty()) return kInfinity;
    return bounded(slopes_.least_with(move_, hints, squared));
  }

  double bounded(double rate) const {
    if (!std::isfinite(rate)) proof_.reject("a slope has no bound");
    return rate;
  }

  Slopes& slopes_;
  Bounds& bounds_;
  Proof& proof_;
  Work& work_;
  Box box_, move_;
  std::vector<bool> whole_;  // None is: the path passes between integers.
};

}  // namespace

double most_fall_by_tree(const Box& box, const Box& move, Slopes& slopes, Replay& replay) {
  for (const Interval& side : move) {
    if (!(largest_size(side) < kMaxRate)) replay.proof.reject("a slope has no bound");
  }
  replay.bounds.enter(box);
  return std::max(0.0, -Walk(box, move, slopes, replay).least_rate(0));
}

}  // namespace ouro
