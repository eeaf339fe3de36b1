// Reachability: each box has a tree. A subtree must show that the clauses of its goal hold on its
// region: a box, less where a neuron's sum is on the other side of a split. What is known of a
// region is known of its parts, so bounds pass down the tree and never up.
#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "check/claims.h"
#include "check/replay.h"
#include "check/rounding.h"

namespace ouro {
namespace {

constexpr std::size_t kMaxKept = std::size_t{1} << 22;  // Entries, over all levels of a tree.

using Open = std::vector<std::size_t>;  // Clauses that are still to be proved.

// Undoes what one level of a tree has learned. It copies only the neurons that change.
class Trail {
 public:
  std::size_t size() const { return all_ ? all_->size() : some_.size(); }

  // Call before all neurons change, or one does.
  void save(const Knowledge& known, Work& work) {
    if (all_) return;
    work.spend(8 * known.size());
    all_ = known;
  }
  void save(const Knowledge& known, std::size_t neuron, Work& work) {
    if (some_.size() == known.size()) save(known, work);
    if (!all_) some_.emplace_back(neuron, known[neuron]);
  }

  void undo(Knowledge& known) {
    if (all_) known = std::move(*all_);
    for (; !some_.empty(); some_.pop_back()) known[some_.back().first] = some_.back().second;
  }

 private:
  std::vector<std::pair<std::size_t, Neuron>> some_;  // From before `all_`.
  std::optional<Knowledge> all_;
};

class Walk {
 public:
  Walk(Claims& claims, Replay& replay, Box box)
      : claims_(claims),
        replay_(replay),
        bounds_(replay.bounds),
        proof_(replay.proof),
        box_(std::move(box)),
        whole_(replay.integer) {}

  // Leaves the box and the bounds as it found them.
  // NOLINTBEGIN(misc-no-recursion): the depth is limited.
  void prove(Open goal, int depth) {
    replay_.work.spend(goal.size());
    const std::size_t kept_above = kept_, clauses = goal.size();
    Trail trail;
    while (!goal.empty()) {
      if ((kept_ = kept_above + clauses + trail.size()) > kMaxKept) {
        throw Error(OURO_ERROR_LIMIT, "a proof needs too much memory");
      }
      take_step(goal, trail, depth);
    }
    trail.undo(bounds_.knowledge());
    kept_ = kept_above;
  }

 private:
  // Removes from the goal what the step proves.
  void take_step(Open& goal, Trail& trail, int depth) {
    const std::int32_t step = proof_.step(depth);
    if (step == Certificate::kRefresh || step == Certificate::kLeaf) {
      trail.save(bounds_.knowledge(), replay_.work);
      bounds_.refresh(seen());
    }
    switch (step) {
      case Certificate::kRefresh:
        return;
      case Certificate::kTighten:
        return tighten(trail);
      case Certificate::kCase:
        return prove_one(goal, depth);
      case Certificate::kCutOff:
        return cut_off(goal, trail, depth);
      case Certificate::kEmptyLeaf:
        confirm_empty();
        break;
      case Certificate::kSkippedLeaf:
        proof_.reject("a leaf is skipped");
      case Certificate::kLeaf:
        for (const std::size_t clause : goal) claims_.confirm(clause, false);
        break;
      case Certificate::kHintedLeaf:
        use_bounds();
        for (const std::size_t clause : goal) claims_.confirm(clause, true);
        break;
      case Certificate::kSplitNeuron:
        split_neuron(goal, depth);
        break;
      case Certificate::kFeatures:
        go_on_with_features(goal, depth);
        break;
      default:
        split_input(step, goal, depth);
    }
    goal.clear();
  }

  void prove_one(Open& goal, int depth) {
    replay_.work.spend(goal.size());
    const std::size_t clause = proof_.operand(claims_.size(), "the case names no clause");
    const auto found = std::find(goal.begin(), goal.end(), clause);
    if (found == goal.end()) proof_.reject("the case is not one that is left to prove");
    goal.erase(found);
    prove({clause}, depth + 1);
  }

  void split_input(std::int32_t step, const Open& goal, int depth) {
    const Proof::Split parts = proof_.split(step, box_, whole_);
    for (const Interval& part : {parts.lower, parts.upper}) {
      box_[parts.input] = part;
      prove(goal, depth + 1);
    }
    box_[parts.input] = parts.whole;
  }

  // The subtree covers a box that holds the features of every point here, and splits those.
  void go_on_with_features(const Open& goal, int depth) {
    if (on_features_ || !replay_.encoding.exists())
      proof_.reject("there are no features to go on with");
    Box box = std::exchange(box_, replay_.encoding.seen(box_));
    whole_.assign(box_.size(), true);
    on_features_ = true;
    prove(goal, depth + 1);
    on_features_ = false;
    whole_ = replay_.integer;
    box_ = std::move(box);
  }

  // At each point the sum is at most the cut, or at least the cut.
  void split_neuron(const Open& goal, int depth) {
    use_bounds();
    const std::size_t neuron = proof_.operand(bounds_.neuron_count(), "the split names no neuron");
    const double cut = proof_.cut_of_sum();
    const Neuron whole = bounds_.knowledge()[neuron];
    for (const Interval& part : {Interval{-kInfinity, cut}, Interval{cut, kInfinity}}) {
      bounds_.restrict_sum(neuron, part);
      prove(goal, depth + 1);
      bounds_.knowledge()[neuron] = whole;
    }
  }

  // The same, where the subtree is for the part beyond one end of what is left, and the steps after
  // it are for the rest. The operand is as for `tighten`.
  void cut_off(const Open& goal, Trail& trail, int depth) {
    use_bounds();
    const std::size_t end = proof_.operand(2 * bounds_.neuron_count(), "the step names no neuron");
    const std::size_t neuron = end / 2;
    replay_.work.spend(bounds_.cost_of_cut(neuron));
    const double cut = proof_.cut_of_sum();
    const Interval below{-kInfinity, cut}, above{cut, kInfinity};
    const Neuron whole = bounds_.knowledge()[neuron];
    bounds_.restrict_sum(neuron, end % 2 == 0 ? below : above);
    prove(goal, depth + 1);
    bounds_.knowledge()[neuron] = whole;
    trail.save(bounds_.knowledge(), neuron, replay_.work);
    bounds_.restrict_sum(neuron, end % 2 == 0 ? above : below);
  }
  // NOLINTEND(misc-no-recursion)

  void confirm_empty() {
    use_bounds();
    if (!bounds_.show_empty_region(proof_.hints(bounds_.neuron_count()))) {
      proof_.reject("the bounds do not show that the leaf is empty");
    }
  }

  // The operand is twice the neuron's number, plus 1 for the high end of its range.
  void tighten(Trail& trail) {
    use_bounds();
    const std::size_t end = proof_.operand(2 * bounds_.neuron_count(), "the step names no neuron");
    trail.save(bounds_.knowledge(), end / 2, replay_.work);
    bounds_.tighten(end / 2, end % 2 == 0 ? 1 : -1, proof_.hints(bounds_.neuron_count()));
  }

  const Box& seen() { return on_features_ ? box_ : replay_.encoding.seen(box_); }

  void use_bounds() {
    if (bounds_.knowledge().empty()) proof_.reject("the step comes before any bounds are known");
    bounds_.move_to(seen());
  }

  Claims& claims_;
  Replay& replay_;
  Bounds& bounds_;
  Proof& proof_;
  Box box_;
  std::vector<bool> whole_;
  bool on_features_ = false;
  std::size_t kept_ = 0;
};

}  // namespace

void check_claims_on(const Box& root, Claims& claims, Replay& replay) {
  Open all(claims.size());
  std::iota(all.begin(), all.end(), 0);
  replay.bounds.knowledge().clear();
  Walk(claims, replay, root).prove(std::move(all), 0);
}

void check_reachability(const Spec& spec, Replay& replay) {
  Claims claims(spec, replay);
  for (std::size_t box = 0; box < spec.region.boxes.size(); ++box) {
    replay.work.spend(replay.domain.size());
    claims.select(box);
    check_claims_on(narrowed(replay.domain, spec.region.boxes[box]), claims, replay);
  }
}

}  // namespace ouro
