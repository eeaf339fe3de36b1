// Monotonicity: by slopes over a tree, with a tolerance; or exactly, by the signs of the weights.
//
// By signs. If no path of weights leads from a named input to the output with the wrong sign, the
// tolerance is 0, since inference does the same operations for any two rows and each keeps order.
// Both rows must run with the same flush-to-zero setting. A path through a smooth curve other than
// sigmoid and tanh counts with both signs, and so does one through a product, unless its factors
// are ReLUs. A path ends at a neuron that has one value on every leaf of a tree. On a back end that
// may add in any order, the signs show only that the exact network never falls.
//
// By slopes. A wrong slope times a leaf's width is the most that the output can fall there. Along a
// line those falls add up, less any rise between them; rises count for nothing in integers, or
// along an input with curves. The tolerance is the sum over the named inputs, plus twice the most
// that rounding moves the output. Falls on different lines may still be added.
//
// In integers, if no hidden layer shifts and no slope is wrong, the tolerance is 0. Every slope is
// a whole multiple of one known power of two, so a lower bound above minus that number counts as 0.
// This is how a flat region is proved, in spite of the checker's slack.
//
// With an encoder, each feature takes the part of its input: by signs with the ways that it may
// move between the places of the box's ends, and by slopes with its own width.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <string>
#include <vector>

#include "check/exact.h"
#include "check/replay.h"
#include "check/rounding.h"
#include "check/slope_tree.h"
#include "check/slopes.h"

namespace ouro {
namespace {

// The most that the exact network falls along any line through a box, as one input alone moves in
// its direction. A rise is a fall below 0.
struct Fall {
  double across = 0;      // From one face of the box to the other.
  double from_start = 0;  // From the first face to any point.
  double to_end = 0;      // From any point to the last face.
  double most = 0;        // From any point to a later one.

  static Fall steady(double across) {
    const double part = std::max(across, 0.0);
    return {across, part, part, part};
  }

  // A line goes through this box, and then through the next.
  Fall then(const Fall& next) const {
    return {add_up(across, next.across), std::max(from_start, add_up(across, next.from_start)),
            std::max(next.to_end, add_up(to_end, next.across)),
            std::max({most, next.most, add_up(to_end, next.from_start)})};
  }

  // A line goes through one of the two.
  Fall beside(const Fall& other) const {
    return {std::max(across, other.across), std::max(from_start, other.from_start),
            std::max(to_end, other.to_end), std::max(most, other.most)};
  }
};

struct Losses {
  std::vector<Fall> falls;  // For each named input.
  double rounding = 0;      // The most by which the computed output differs from the exact one.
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

// At most the distance that a line covers from one face of a box to the other. The centred range is
// wider only by the rounding of a double, or by what flushing a subnormal does to a float32.
double least_width(const Interval& centred) {
  const double spare = 0x1p-50 * largest_size(centred) + 0x1p-97;
  return std::max(add_down(add_down(centred.high, -centred.low), -spare), 0.0);
}

// Between two points of a box that differ in one input, move its features one after another.
// `fall_along(feature, change)` is the most that a change of up to that much can lose.
template <class FallAlong>
double fall_by_features(const Move& move, const Box& box, Replay& replay,
                        const FallAlong& fall_along) {
  double total = 0;
  for (const auto& [feature, ways] :
       replay.encoding.moves(move.input, box[move.input], move.direction())) {
    const Interval range = replay.bounds.centred_inputs()[feature];
    const double width = add_up(range.high, -range.low);
    const double rising = (ways & kRises) != 0 ? fall_along(feature, width) : 0;
    total = add_up(total, std::max(rising, (ways & kFalls) != 0 ? fall_along(feature, -width) : 0));
  }
  return total;
}

double fall_across(const Move& move, const Box& box, Slopes& slopes, Replay& replay) {
  double slope = 0;
  const double fall = fall_by_features(move, box, replay, [&](std::size_t feature, double change) {
    slope = slopes.least(feature, std::copysign(1, change));
    if (!std::isfinite(slope)) replay.proof.reject("a slope has no bound");
    return multiply_up(std::max(-slope, 0.0), std::abs(change));
  });
  if (replay.encoding.exists() || replay.bounds.integers() || slope <= 0) return fall;
  return multiply_up(-slope, least_width(replay.bounds.centred_inputs()[move.input]));
}

// How far the centred inputs can be apart in two runs, when all of them move at once. In float32,
// converting x moves it by up to 2^-24 |x| in each run, and centring does the same to its result.
Box reach_of(const Spec& spec, const Box& box, Replay& replay) {
  if (replay.encoding.exists() || replay.bounds.integers()) {
    replay.proof.reject("slopes need inputs that move one way");
  }
  const std::vector<Interval> centred = replay.bounds.centred(box);
  Box reach(box.size());
  for (const Move& move : spec.moves) {
    const Interval& seen = centred[move.input];
    double most = add_up(seen.high, -seen.low);
    if (move.least && move.most) {
      const double stated = std::max(-move.least->enclosure().low, move.most->enclosure().high);
      const double sizes = largest_size(box[move.input]) + largest_size(seen);
      const bool rounds = replay.bundle->arithmetic != Arithmetic::kReal;
      most = std::min(most, add_up(stated, rounds ? 0x1p-22 * sizes + kFlush : 0));
    }
    reach[move.input] = {-most, most};
  }
  return reach;
}

// Inputs that each move one way do so one after another, with a tree for each.
double fall_by_trees(const Spec& spec, const Box& box, Slopes& slopes, Replay& replay) {
  const Box seen = replay.encoding.seen(box);
  const auto both_ways = [](const Move& move) { return move.direction() == 0; };
  if (std::any_of(spec.moves.begin(), spec.moves.end(), both_ways)) {
    return most_fall_by_tree(seen, reach_of(spec, box, replay), slopes, replay);
  }
  const auto fall_along = [&](std::size_t feature, double change) {
    Box alone(seen.size());
    alone[feature].low = alone[feature].high = std::copysign(1, change);
    const double steepest = most_fall_by_tree(seen, alone, slopes, replay);
    replay.bounds.move_to(seen);
    return multiply_up(steepest, std::abs(change));
  };
  replay.bounds.move_to(seen);
  double total = 0;
  for (const Move& move : spec.moves) {
    total = add_up(total, fall_by_features(move, box, replay, fall_along));
  }
  return total;
}

// Go from one point to the other along one named input at a time. The exact network loses at most
// the sum of the falls, and rounding adds its share at each of the two points. Where slope trees
// follow, the first tree bounds only the rounding.
double tolerance_in(const When& when, const Spec& spec, const Order& order, Replay& replay) {
  const bool has_slope_trees = replay.proof.takes(Certificate::kSlopeTrees);
  const bool counts_rises = replay.proof.takes(Certificate::kCountRises);
  const std::vector<Move> none;
  const std::vector<Move>& named = has_slope_trees ? none : spec.moves;
  std::vector<bool> whole = replay.integer;
  for (const Move& move : spec.moves) whole[move.input] = false;  // The path passes between them.
  for (const Move& move : named) {
    if (move.direction() == 0) replay.proof.reject("slopes need inputs that move one way");
  }

  Slopes slopes(replay.bounds, factors_of(order, replay), replay.work);
  const auto leaf = [&](const Box& box, bool skipped) {
    if (skipped) replay.proof.reject("a leaf is skipped");
    replay.enter(box);
    Losses losses{{}, slopes.rounding_at_output()};
    if (!std::isfinite(losses.rounding)) replay.proof.reject("the rounding term has no bound");
    for (const Move& move : named) {
      const double across = fall_across(move, box, slopes, replay);
      losses.falls.push_back(Fall::steady(counts_rises ? across : std::max(across, 0.0)));
    }
    return losses;
  };
  // A line crosses both parts of a split along its own input, and lies in one part of any other.
  const auto join = [&](std::size_t input, Losses lower, const Losses& upper) {
    for (std::size_t k = 0; k < named.size(); ++k) {
      Fall& below = lower.falls[k];
      const Fall& above = upper.falls[k];
      if (named[k].input != input) {
        below = below.beside(above);
      } else {
        below = named[k].direction() > 0 ? below.then(above) : above.then(below);
      }
    }
    lower.rounding = std::max(lower.rounding, upper.rounding);
    return lower;
  };
  if (&when != spec.region.boxes.data()) {
    replay.work.spend(1024 * when.size() + 512 * spec.moves.size());
  }
  Box root = narrowed(replay.domain, when);
  const Losses losses = replay.proof.fold(root, whole, leaf, join);
  std::vector<double> falls;
  for (const Fall& fall : losses.falls) falls.push_back(fall.most);
  if (has_slope_trees) falls.push_back(fall_by_trees(spec, root, slopes, replay));

  // If the exact network never falls, then neither does its output, rounded down.
  const std::optional<Integers>& integers = replay.bounds.integers();
  if (integers && order.sum.size() == 1 && shifts_only_outputs(*integers) &&
      std::all_of(falls.begin(), falls.end(), [](double fall) { return fall == 0; })) {
    return 0;
  }
  double tolerance = 2 * losses.rounding;
  for (const double fall : falls) tolerance = add_up(tolerance, fall);
  if (!(tolerance <= order.tolerance.low)) {
    throw Error(OURO_ERROR_PROOF, "the slopes and the rounding term exceed the stated tolerance");
  }
  return tolerance;
}

// For each neuron, whether it has one and the same value on every leaf of the next tree.
std::vector<bool> constant_neurons(Box box, Replay& replay) {
  Bounds& bounds = replay.bounds;
  std::vector<Interval> hulls(bounds.neuron_count(), {kInfinity, -kInfinity});
  const auto leaf = [&](const Box& part, bool skipped) {
    if (skipped) replay.proof.reject("a leaf is skipped");
    replay.enter(part);
    const ExactBounds exact(*replay.bundle, replay.any_order, bounds, replay.work);
    for (std::size_t n = 0; n < hulls.size(); ++n) {
      const Interval& value = exact.range_of(bounds.wiring().first(0) + n);
      hulls[n] = {std::min(hulls[n].low, value.low), std::max(hulls[n].high, value.high)};
      if (value.low != value.high) hulls[n] = {-kInfinity, kInfinity};  // Also for a NaN.
    }
    return true;
  };
  replay.proof.fold(box, replay.integer, leaf, [](std::size_t, bool, bool) { return true; });
  std::vector<bool> constant;
  constant.reserve(hulls.size());
  for (const Interval& hull : hulls) constant.push_back(hull.low == hull.high);
  return constant;
}

// Whatever its sum, a ReLU gives no negative value.
bool reads_only_relus(std::size_t k, const Replay& replay) {
  const std::vector<std::size_t>& origins = replay.bounds.wiring().origins(k);
  return std::all_of(origins.begin(), origins.end(), [&](std::size_t origin) {
    if (origin == 0) return false;
    const Layer& layer = replay.bounds.node(origin - 1).layer();
    return layer.activation == Activation::kRelu && layer.deviation.empty();
  });
}

// Converting an input and centring it keep its order, and overflow is excluded in the whole domain.
void confirm_signs(const When& when, const Spec& spec, const Order& order, bool has_tree,
                   Replay& replay) {
  const Wiring& wiring = replay.bounds.wiring();
  const std::size_t count = replay.bounds.node_count();
  const Box box = narrowed(replay.domain, when);
  const std::vector<bool> constant =
      has_tree ? constant_neurons(box, replay) : std::vector<bool>(replay.bounds.neuron_count());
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
    for (const unsigned own : replay.bounds.node(k).moves(read, reads_only_relus(k, replay))) {
      moves.push_back(constant[moves.size() - wiring.first(0)] ? 0 : own);
    }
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

void check_monotonicity_by_signs(const Spec& spec, bool has_trees, Replay& replay) {
  const Order order = order_in(spec, replay.set);
  for (const When& when : spec.region.boxes) {
    if (&when != spec.region.boxes.data()) {  // The spec's own text has paid for the first.
      replay.work.spend(1024 * when.size() + 512 * spec.moves.size() +
                        32 * replay.bounds.wiring().values());
    }
    confirm_signs(when, spec, order, has_trees, replay);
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
