// Monotonicity: by slopes over a tree, with a tolerance; or exactly, by the signs of the weights.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <string>
#include <vector>

#include "check/replay.h"
#include "check/rounding.h"
#include "check/slopes.h"

namespace ouro {
namespace {

struct Losses {
  // For each named input: the most that the exact network falls along any line through the box, as
  // that input alone moves in its direction.
  std::vector<double> fall;
  double rounding = 0;  // The most by which the computed output differs from the exact one.
};

Order order_in(const Spec& spec, const SpecSet& set) {
  const std::optional<Order> order = order_of(spec, set);
  if (order) return *order;
  throw Error(OURO_ERROR_PROOF, "the method of proof does not suit this claim on two runs");
}

// The factor of each output.
std::vector<Interval> factors_of(const Order& order, Replay& replay) {
  replay.work.spend(512 * (order.sum.size() - 1));
  std::vector<Interval> factors(replay.set.outputs.size());
  for (const Term& term : order.sum) factors[term.variable] = term.coefficient.enclosure();
  return factors;
}

bool shifts_only_outputs(const Integers& integers) {
  return std::all_of(integers.layers.begin(), integers.layers.end() - 1,
                     [](const IntegerLayer& layer) { return layer.shift == 0; });
}

// Between two points of a leaf that differ in one input, move its features one after another.
double most_fall(const Move& move, const Interval& side, Slopes& slopes, Replay& replay) {
  double total = 0;
  for (const auto& [feature, ways] : replay.encoding.moves(move.input, side, move.direction())) {
    const Interval& range = replay.bounds.centred_inputs()[feature];
    double steepest = 0;
    for (const unsigned way : {kRises, kFalls}) {
      if ((ways & way) == 0) continue;
      const double slope = slopes.least(feature, way == kRises ? 1 : -1);
      if (!std::isfinite(slope)) replay.proof.reject("a slope has no bound");
      steepest = std::max(steepest, -slope);
    }
    total = add_up(total, multiply_up(steepest, add_up(range.high, -range.low)));
  }
  return total;
}

// Go from one point to the other along one named input at a time. The exact network loses at most
// the sum of the falls, and rounding adds its share at each of the two points.
double tolerance_in(const When& when, const Spec& spec, const Order& order, Replay& replay) {
  const std::vector<Move>& named = spec.moves;
  std::vector<bool> whole = replay.integer;
  for (const Move& move : named) {
    if (move.direction() == 0) replay.proof.reject("slopes need inputs that move one way");
    whole[move.input] = false;  // The path passes between integers.
  }

  Slopes slopes(replay.bounds, factors_of(order, replay), replay.work);
  const auto leaf = [&](const Box& box, bool skipped) {
    if (skipped) replay.proof.reject("a leaf is skipped");
    replay.enter(box);
    Losses losses{{}, slopes.rounding_at_output()};
    if (!std::isfinite(losses.rounding)) replay.proof.reject("the rounding term has no bound");
    for (const Move& move : named) {
      losses.fall.push_back(most_fall(move, box[move.input], slopes, replay));
    }
    return losses;
  };
  // A line crosses both parts of a split along its own input, and lies in one part of any other.
  const auto join = [&](std::size_t input, Losses lower, const Losses& upper) {
    for (std::size_t k = 0; k < named.size(); ++k) {
      lower.fall[k] = named[k].input == input ? add_up(lower.fall[k], upper.fall[k])
                                              : std::max(lower.fall[k], upper.fall[k]);
    }
    lower.rounding = std::max(lower.rounding, upper.rounding);
    return lower;
  };
  if (&when != spec.region.boxes.data()) replay.work.spend(1024 * when.size() + 512 * named.size());
  Box root = narrowed(replay.domain, when);
  const Losses losses = replay.proof.fold(root, whole, leaf, join);

  // If the exact network never falls, then neither does its output, rounded down.
  const std::optional<Integers>& integers = replay.bounds.integers();
  if (integers && order.sum.size() == 1 && shifts_only_outputs(*integers) &&
      std::all_of(losses.fall.begin(), losses.fall.end(), [](double fall) { return fall == 0; })) {
    return 0;
  }
  double tolerance = 2 * losses.rounding;
  for (const double fall : losses.fall) tolerance = add_up(tolerance, fall);
  if (!(tolerance <= order.tolerance.low)) {
    throw Error(OURO_ERROR_PROOF, "the slopes and the rounding term exceed the stated tolerance");
  }
  return tolerance;
}

// Converting an input and centring it keep its order, and overflow is excluded in the whole domain.
void confirm_signs(const When& when, const Spec& spec, const Order& order, Replay& replay) {
  const Wiring& wiring = replay.bounds.wiring();
  const std::size_t count = replay.bounds.node_count();
  const Box box = narrowed(replay.domain, when);
  std::vector<unsigned> moves(wiring.first(0)), read;  // For each value.
  for (const Move& move : spec.moves) {
    Encoding& encoding = replay.encoding;
    const double direction = move.direction();
    for (const auto& [feature, ways] :
         direction == 0 ? encoding.changes(move.input, box)
                        : encoding.moves(move.input, box[move.input], direction)) {
      moves[feature] = ways;
    }
  }
  for (std::size_t k = 0; k < count; ++k) {
    replay.work.spend(4 * replay.bounds.node(k).cost() + 64);
    read.clear();
    for (const std::size_t value : wiring.reads(k)) read.push_back(moves[value]);
    for (const unsigned own : replay.bounds.node(k).moves(read)) moves.push_back(own);
  }
  for (const Term& term : order.sum) {
    const unsigned wrong = term.coefficient.sign() > 0 ? kFalls : kRises;
    if ((moves[wiring.first(count - 1) + term.variable] & wrong) != 0) {
      throw Error(OURO_ERROR_PROOF, "the signs of the weights let the output move the wrong way");
    }
  }
}

}  // namespace

double check_monotonicity(const Spec& spec, Replay& replay) {
  const Order order = order_in(spec, replay.set);
  double tolerance = 0;
  for (const When& when : spec.region.boxes) {
    tolerance = std::max(tolerance, tolerance_in(when, spec, order, replay));
  }
  return tolerance;
}

void check_monotonicity_by_signs(const Spec& spec, Replay& replay) {
  const Order order = order_in(spec, replay.set);
  for (const When& when : spec.region.boxes) {
    if (&when != spec.region.boxes.data()) {  // The spec's own text has paid for the first.
      replay.work.spend(1024 * when.size() + 512 * spec.moves.size() +
                        32 * replay.bounds.wiring().values());
    }
    confirm_signs(when, spec, order, replay);
  }
}

// The exact network never falls, and rounding adds its share at each of the two points.
double check_tolerance_in_any_order(const Spec& spec, Replay& replay) {
  const Order order = order_in(spec, replay.set);
  double tolerance = 0;
  for (const When& when : spec.region.boxes) {
    replay.enter(narrowed(replay.domain, when));
    const double own =
        2 * Slopes(replay.bounds, factors_of(order, replay), replay.work).rounding_at_output();
    if (std::isnan(own)) tolerance = kInfinity;
    if (own > tolerance) tolerance = own;
  }
  if (!(tolerance <= order.tolerance.low)) {
    char needed[32];
    static_cast<void>(std::snprintf(needed, sizeof needed, "%.2g", 1.05 * tolerance));
    throw Error(OURO_ERROR_PROOF,
                std::string("this back end may add in any order, which needs a tolerance of ") +
                    needed + ": raise the spec's tolerance, or use the back end 'native'");
  }
  return tolerance;
}

}  // namespace ouro
