// Reachability for many small boxes: one tree cuts up the whole domain. On a leaf the network is
// bounded once, by a line for each claim, and the part of each box inside the leaf meets those.
#include <algorithm>
#include <numeric>

#include "check/claims.h"
#include "check/replay.h"

namespace ouro {
namespace {

constexpr std::size_t kMaxSides = std::size_t{1} << 24;

class SharedWalk {
 public:
  SharedWalk(const Spec& spec, Replay& replay)
      : claims_(spec, replay),
        replay_(replay),
        cell_(replay.domain),
        order_(spec.region.boxes.size()) {
    if (order_.size() > kMaxSides / cell_.size()) {
      throw Error(OURO_ERROR_LIMIT,
                  "the boxes of a shared tree times the inputs are more than 2^24");
    }
    std::iota(order_.begin(), order_.end(), 0);
    for (const When& when : spec.region.boxes) {
      replay.work.spend(cell_.size() + 1024 * when.size());
      for (const Interval& side : narrowed(replay.domain, when)) sides_.push_back(side);
    }
  }

  // The boxes that meet the cell are the first `count` of `order_`, which it only rearranges.
  // NOLINTNEXTLINE(misc-no-recursion): the depth is limited.
  void prove(std::size_t count, int depth) {
    const std::int32_t step = replay_.proof.step(depth);
    if (step == Certificate::kLeaf) return confirm_leaf(count);
    const Proof::Split parts = replay_.proof.split(step, cell_, replay_.integer);
    replay_.work.spend(16 * count);
    const auto those = [&](auto reach_part) {
      const auto end = std::partition(order_.data(), order_.data() + count, [&](std::size_t box) {
        return reach_part(sides_[box * cell_.size() + parts.input]);
      });
      return static_cast<std::size_t>(end - order_.data());
    };
    // A point at or below the cut is in the lower part, and any other point in the upper one.
    const double cut = parts.lower.high;
    cell_[parts.input] = parts.lower;
    prove(those([&](const Interval& side) { return side.low <= cut; }), depth + 1);
    cell_[parts.input] = parts.upper;
    prove(those([&](const Interval& side) { return side.high > cut; }), depth + 1);
    cell_[parts.input] = parts.whole;
  }

 private:
  void confirm_leaf(std::size_t count) {
    if (count == 0) return;
    replay_.bounds.enter(cell_);
    claims_.draw_lines();
    Box part(cell_.size());
    for (std::size_t n = 0; n < count; ++n) {
      for (std::size_t i = 0; i < part.size(); ++i) {
        const Interval& side = sides_[order_[n] * part.size() + i];
        part[i] = {std::max(side.low, cell_[i].low), std::min(side.high, cell_[i].high)};
      }
      claims_.select(order_[n]);
      if (!claims_.hold_on(part)) {
        replay_.proof.reject("the bounds over the leaf do not prove the claim of box " +
                             std::to_string(order_[n] + 1));
      }
    }
  }

  Claims claims_;
  Replay& replay_;
  Box cell_;
  std::vector<std::size_t> order_;
  std::vector<Interval> sides_;  // [boxes][inputs]
};

}  // namespace

void check_reachability_by_shared_tree(const Spec& spec, Replay& replay) {
  SharedWalk(spec, replay).prove(spec.region.boxes.size(), 0);
}

}  // namespace ouro
