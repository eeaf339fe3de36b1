// The first set is the initial box. A stage shows that, from every state of one set, some steps
// meet the goals and end in the next set. The last stage reaches the end of every goal, or it ends
// in the set that it started from, which is then an invariant.
#include "check/loops/stages.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "check/claims.h"
#include "check/loops/unrolled.h"

namespace ouro {
namespace {

constexpr std::size_t kMaxStepsOfStage = 1024, kMaxFaces = 256;
enum class Then : std::size_t { kEnd, kNewSet, kSameSet };

// A set, of whose box only some cells count. They are the leaves of a tree that are not skipped.
class Cells {
 public:
  explicit Cells(StateSet whole) : set(std::move(whole)), parts_{{}} {}

  Cells(std::size_t states, Proof& proof) {
    const auto numbers = [&](std::size_t count) {
      std::vector<double> found;
      while (found.size() < count) found.push_back(proof.cut_of_sum());
      return found;
    };
    set.axes = numbers(states * states);
    set.inverse = numbers(states * states);
    set.faces = numbers(proof.operand(kMaxFaces + 1, "a set has too many faces") * (states + 1));
    while (set.box.size() < states) {
      set.box.push_back({proof.cut_of_sum(), proof.cut_of_sum()});
      if (set.box.back().low > set.box.back().high) proof.reject("a set's box is empty");
    }
    Box box = set.box;
    read(box, std::vector<bool>(states), proof, 0);
  }

  // Whether every place in the box is in a cell.
  bool hold(const Box& box, Work& work) const {
    for (std::size_t i = 0; i < box.size(); ++i) {
      if (!(set.box[i].low <= box[i].low && box[i].high <= set.box[i].high)) return false;
    }
    return hold(0, box, work);
  }

  template <class Visit>
  void each(const Visit& visit) const {
    Box box = set.box;
    each(0, box, visit);
  }

  StateSet set;

 private:
  struct Part {  // The lower part of a split comes next.
    std::int32_t step = Certificate::kLeaf;
    double cut = 0;
    std::size_t upper = 0;
  };

  // NOLINTBEGIN(misc-no-recursion): the depth is limited.
  void read(Box& box, const std::vector<bool>& whole, Proof& proof, int depth) {
    const std::size_t own = parts_.size();
    const std::int32_t step = proof.step(depth);
    parts_.push_back({step});
    if (step == Certificate::kLeaf || step == Certificate::kSkippedLeaf) return;
    const Proof::Split split = proof.split(step, box, whole);
    parts_[own].cut = split.lower.high;
    box[split.input] = split.lower;
    read(box, whole, proof, depth + 1);
    parts_[own].upper = parts_.size();
    box[split.input] = split.upper;
    read(box, whole, proof, depth + 1);
    box[split.input] = split.whole;
  }

  // Both parts of a split hold its cut, so a box that only touches the cut needs just one of them.
  bool hold(std::size_t at, const Box& box, Work& work) const {
    work.spend(32);
    const auto& [step, cut, upper] = parts_[at];
    if (step < 0) return step == Certificate::kLeaf;
    const Interval& side = box[static_cast<std::size_t>(step)];
    if (side.low >= cut) return hold(upper, box, work);
    return hold(at + 1, box, work) && (side.high <= cut || hold(upper, box, work));
  }

  template <class Visit>
  void each(std::size_t at, Box& box, const Visit& visit) const {
    const auto& [step, cut, upper] = parts_[at];
    if (step == Certificate::kLeaf) visit(box);
    if (step < 0) return;
    Interval& side = box[static_cast<std::size_t>(step)];
    const Interval whole = side;
    side = {whole.low, cut};
    each(at + 1, box, visit);
    side = {cut, whole.high};
    each(upper, box, visit);
    side = whole;
  }
  // NOLINTEND(misc-no-recursion)

  std::vector<Part> parts_;
};

// Holds the place of every state that is within the limits, which are decimals.
Box places_within(const Limits& limits, const StateSet& set, Work& work) {
  const std::size_t count = set.box.size();
  work.spend(4096 * count * count);
  Box places(count);
  for (std::size_t j = 0; j < count; ++j) {
    const Limit& limit = limits.of(j);
    const Interval x{limit.low ? limit.low->top.enclosure().low : -kInfinity,
                     limit.high ? limit.high->top.enclosure().high : kInfinity};
    for (std::size_t i = 0; i < count; ++i) {
      const double weight = set.axes[i * count + j];
      if (weight == 0) continue;
      const double least = weight > 0 ? x.low : x.high, most = weight > 0 ? x.high : x.low;
      Interval& place = places[i];
      place.low = std::isinf(least) || std::isinf(place.low)
                      ? -kInfinity
                      : add_down(place.low, multiply_down(weight, least));
      place.high = std::isinf(most) || std::isinf(place.high)
                       ? kInfinity
                       : add_up(place.high, multiply_up(weight, most));
    }
  }
  return places;
}

// Each cell, with the disturbances, is cut into pieces. A piece states a box for the places at
// which it ends. That box must be in the next set, and is then one more claim.
void check_stage(const Unrolled& unrolled, const Cells& from, const Cells* to, const Limits& limits,
                 Replay& outer) {
  Proof& proof = outer.proof;
  const std::size_t variables = unrolled.graph.inputs();
  Replay replay{outer.set,
                outer.domain,
                std::vector<bool>(variables),
                Encoding(std::vector<double>(variables), outer.work),
                Bounds(unrolled.graph, unrolled.nodes(), outer.work),
                proof,
                outer.work};
  Spec spec;
  spec.region.boxes.emplace_back();
  spec.claims.then = unrolled.clauses;
  Claims claims(spec, replay);
  const Box reach = to != nullptr ? places_within(limits, to->set, outer.work) : Box();
  Box landing = reach;
  const auto piece = [&](const Box& box, bool skipped) {
    if (skipped) proof.reject("a leaf is skipped");
    for (std::size_t i = 0; i < reach.size(); ++i) {
      const Interval stated{proof.hint(), proof.hint()};
      claims.set_bound(2 * i, stated.low);
      claims.set_bound(2 * i + 1, -stated.high);
      landing[i] = {std::max(stated.low, reach[i].low), std::min(stated.high, reach[i].high)};
    }
    if (to != nullptr && !to->hold(landing, outer.work)) {
      proof.reject("a piece may end outside the next set");
    }
    check_claims_on(box, claims, replay);
    return true;
  };
  from.each([&](Box box) {
    box.insert(box.end(), unrolled.pushes.begin(), unrolled.pushes.end());
    proof.fold(box, replay.integer, piece, [](std::size_t, bool, bool) { return true; });
  });
}

// Whether stages up to that time have claimed all of it.
bool is_over(const Goal& goal, const Loop& loop, std::uint64_t time) {
  const auto is_on_states = [&](const Clause& clause) { return loop.is_on_states(clause); };
  const bool on_states = std::all_of(goal.then.begin(), goal.then.end(), is_on_states);
  return goal.last && *goal.last + (on_states ? 0 : 1) <= time;
}

}  // namespace

// An end is an operand e, which is 0 if there is none, and otherwise a whole cut times 10^(e -
// 100).
std::vector<Limit> read_limits(const Loop& loop, Proof& proof) {
  const auto end = [&]() -> std::optional<Fraction> {
    const int exponent = static_cast<int>(proof.operand(180, "a limit is too large"));
    if (exponent == 0) return std::nullopt;
    const double digits = proof.cut();
    if (!(std::abs(digits) <= 0x1p53)) proof.reject("a limit has too many digits");
    return Fraction{Decimal::of(static_cast<std::int64_t>(digits), exponent - 100)};
  };
  std::vector<Limit> limits;
  while (limits.size() < loop.states.size()) limits.push_back({end(), end()});
  return limits;
}

void check_loop(const Loop& loop, const Bundle& bundle, Replay& outer) {
  Proof& proof = outer.proof;
  const Limits limits(loop, read_limits(loop, proof), outer.work);
  for (const bool is_kept : limits.kept()) {
    if (!is_kept) proof.reject("a limit on a state is not kept");
  }
  Cells from(StateSet::initial(loop));
  for (std::uint64_t time = 0;;) {
    const std::size_t steps = proof.operand(kMaxStepsOfStage + 1, "a stage has too many steps");
    const auto then = static_cast<Then>(proof.operand(3, "a stage has no known end"));
    const bool repeats = then == Then::kSameSet;
    if (then != Then::kEnd && (steps == 0 || (repeats && time == 0))) {
      proof.reject("a stage takes no step, or the first one repeats");
    }
    for (const Goal& goal : loop.goals) {
      outer.work.spend(64);
      if (then == Then::kEnd && !is_over(goal, loop, time + steps)) {
        proof.reject("the stages end before a goal does");
      }
    }
    std::optional<Cells> next;
    if (then == Then::kNewSet) next.emplace(loop.states.size(), proof);
    const Cells* const to = next ? &*next : (repeats ? &from : nullptr);
    const Stage stage{from.set, to != nullptr ? &to->set : nullptr, time, steps, repeats};
    check_stage(Unrolled(bundle, loop, limits, stage, outer.work), from, to, limits, outer);
    if (!next) return;
    from = std::move(*next);
    time += steps;
  }
}

}  // namespace ouro
