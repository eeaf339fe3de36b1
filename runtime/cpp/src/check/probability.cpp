// Probability: the claims hold on every leaf that is not skipped, and the skipped ones weigh
// little.
//
// A whole number v stands for the stretch from v to v + 1, so that counting is measuring length.
//
// Missing values have no weight of their own. The share holds whichever inputs are missing: those
// keep their range, on which nothing then depends, and the worse of the two cases counts.
//
// The weight of the skipped leaves is bounded from above, and that of the box from below. Under
// assumptions, every leaf on which one may fail is taken from the weight of the box. The share is
// then of the inputs that meet them exactly, without the guard's slack.
#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "check/assumptions.h"
#include "check/claims.h"
#include "check/replay.h"
#include "check/rounding.h"
#include "check/tails.h"

namespace ouro {
namespace {

// Products and sums of intervals that are not negative.
Interval outward_product(const Interval& a, const Interval& b) {
  return {std::max(multiply_down(a.low, b.low), 0.0), multiply_up(a.high, b.high)};
}

Interval plus(const Interval& a, const Interval& b) {
  return {add_down(a.low, b.low), add_up(a.high, b.high)};
}

struct Stretch {  // From one number to another, each known to within an interval.
  Interval from;
  Interval to;

  Interval length() const {
    return {std::max(add_down(to.low, -from.high), 0.0), std::max(add_up(to.high, -from.low), 0.0)};
  }

  Stretch within(const Stretch& other) const {
    return {{std::max(from.low, other.from.low), std::max(from.high, other.from.high)},
            {std::min(to.low, other.to.low), std::min(to.high, other.to.high)}};
  }
};

// The weight of a box, up to a constant factor: one factor for each histogram, and a length for
// each other input that is not fixed.
class Weigher {
 public:
  Weigher(const Spec& spec, Replay& replay) : replay_(replay) {
    std::vector<bool> uniform;
    for (std::size_t i = 0; i < replay.domain.size(); ++i) {
      const Range& range = replay.set.range(spec.region.boxes.front(), i);
      root_.push_back({range.low.enclosure(), end_of(range.high.enclosure(), i)});
      uniform.push_back(range.low < range.high);
    }
    for (const Histogram& histogram : spec.measure->histograms) {
      Grid& grid = grids_.emplace_back();
      for (const HistogramAxis& axis : histogram.axes) {
        uniform[axis.input] = false;
        Axis& enclosed = grid.axes.emplace_back(Axis{axis.input, {}});
        for (const Decimal& edge : axis.edges) enclosed.edges.push_back(edge.enclosure());
        enclosed.edges.back() = end_of(enclosed.edges.back(), axis.input);
      }
      for (const Decimal& weight : histogram.weights) grid.weights.push_back(weight.enclosure());
    }
    for (std::size_t i = 0; i < uniform.size(); ++i) {
      if (uniform[i]) uniform_.push_back(i);
    }
    // Powers of two that keep the running product near 1, however many inputs there are.
    Interval product{1, 1};
    for (const Interval& factor : factors(root_)) {
      product = outward_product(product, factor);
      int exponent = 0;
      std::frexp(product.high, &exponent);
      const double scale = std::ldexp(1, -std::clamp(exponent, -1000, 1000));
      scales_.push_back(scale);
      product = outward_product(product, {scale, scale});
    }
    total_ = product.low;
  }

  double total_at_least() const { return total_; }

  std::vector<std::size_t> uniform_reals() const {
    std::vector<std::size_t> found;
    for (const std::size_t input : uniform_) {
      if (!replay_.integer[input]) found.push_back(input);
    }
    return found;
  }

  double at_most(const Box& leaf) const {
    std::vector<Stretch> box;
    for (std::size_t i = 0; i < leaf.size(); ++i) {
      const Stretch side{{leaf[i].low, leaf[i].low}, end_of({leaf[i].high, leaf[i].high}, i)};
      box.push_back(has_missing(leaf[i]) ? root_[i] : side.within(root_[i]));
    }
    const std::vector<Interval> parts = factors(box);
    double product = 1;
    for (std::size_t k = 0; k < parts.size(); ++k) {
      product = multiply_up(multiply_up(product, parts[k].high), scales_[k]);
    }
    return product;
  }

 private:
  struct Axis {
    std::size_t input;
    std::vector<Interval> edges;
  };
  struct Grid {
    std::vector<Axis> axes;
    std::vector<Interval> weights;
  };

  Interval end_of(const Interval& last, std::size_t input) const {
    return replay_.integer[input] ? Interval{last.low + 1, last.high + 1} : last;
  }

  static Interval share_of_bin(const Stretch& bin, const Stretch& side) {
    const Interval part = side.within(bin).length(), whole = bin.length();
    if (part.high == 0) return {};
    if (!(whole.low > 0)) return {0, 1};
    return {std::max(divide_down(part.low, whole.high), 0.0),
            std::min(divide_up(part.high, whole.low), 1.0)};
  }

  // A cell's weight is spread evenly over it. Sums out one axis after another, the last first.
  Interval weigh(const Grid& grid, const std::vector<Stretch>& box) const {
    std::vector<Interval> cells = grid.weights;
    for (auto axis = grid.axes.rbegin(); axis != grid.axes.rend(); ++axis) {
      const std::size_t bins = axis->edges.size() - 1;
      replay_.work.spend(2 * cells.size() + 32 * bins);
      std::vector<Interval> sums(cells.size() / bins);
      for (std::size_t bin = 0; bin < bins; ++bin) {
        const Interval share =
            share_of_bin({axis->edges[bin], axis->edges[bin + 1]}, box[axis->input]);
        if (share.high == 0) continue;
        replay_.work.spend(64 * sums.size());
        for (std::size_t k = 0; k < sums.size(); ++k) {
          sums[k] = plus(sums[k], outward_product(share, cells[k * bins + bin]));
        }
      }
      cells = std::move(sums);
    }
    return cells.front();
  }

  std::vector<Interval> factors(const std::vector<Stretch>& box) const {
    replay_.work.spend(64 * box.size());
    std::vector<Interval> parts;
    parts.reserve(box.size());
    for (const Grid& grid : grids_) parts.push_back(weigh(grid, box));
    for (const std::size_t input : uniform_) parts.push_back(box[input].length());
    return parts;
  }

  Replay& replay_;
  std::vector<Stretch> root_;
  std::vector<Grid> grids_;
  std::vector<std::size_t> uniform_;
  std::vector<double> scales_;
  double total_ = 0;
};

}  // namespace

double check_probability(const Spec& spec, Replay& replay, bool has_tails) {
  replay.work.spend(1024 * replay.domain.size());
  Claims claims(spec, replay);
  const Weigher weigher(spec, replay);
  std::optional<Tails> tails;
  if (has_tails) tails.emplace(spec, weigher.uniform_reals(), replay);
  std::vector<Claim> assumed = spec.assume;
  assumed.insert(assumed.end(), replay.set.assume.begin(), replay.set.assume.end());
  struct Weights {
    double lost = 0;    // Of the skipped leaves, or of the parts of them that may fail.
    double unsure = 0;  // Of the others on which an assumption may fail.
  };
  bool any_skipped = false;
  const auto leaf = [&](const Box& box, bool skipped) {
    any_skipped = any_skipped || skipped;
    if (skipped && tails)
      return Weights{multiply_up(weigher.at_most(box), tails->failing_share(box)), 0};
    if (skipped) return Weights{weigher.at_most(box), 0};
    replay.enter(box);
    for (std::size_t clause = 0; clause < claims.size(); ++clause) claims.confirm(clause, false);
    const bool is_inside = std::all_of(assumed.begin(), assumed.end(), [&](const Claim& claim) {
      replay.work.spend(512 * claim.terms.size());
      return holds_on(claim, box, replay.set);
    });
    return Weights{0, is_inside ? 0 : weigher.at_most(box)};
  };
  Box root =
      narrowed(replay.domain, spec.region.boxes.front());  // The fold keeps each node's here.
  const auto join = [&](std::size_t input, const Weights& lower, const Weights& upper) {
    const auto both = [&](double a, double b) {
      if (std::isnan(a) || std::isnan(b)) return kInfinity;
      return has_missing(root[input]) ? std::max(a, b) : add_up(a, b);
    };
    return Weights{both(lower.lost, upper.lost), both(lower.unsure, upper.unsure)};
  };
  const auto [lost, unsure] = replay.proof.fold(root, replay.integer, leaf, join);
  if (!any_skipped) return 1;

  // Of the inputs that meet the assumptions, at most `lost` fail, and at least `total` - `lost` do
  // not. So the failing share is at most lost / total.
  // With at_least = p / q in whole numbers, share >= 1 - lost / total >= p / q follows from
  // lost q <= (q - p) total. In this form 9 of 10 meets 0.9 exactly.
  const double total = add_down(weigher.total_at_least(), -unsure);
  const Decimal denominator = Decimal::power_of_ten(spec.measure->at_least.decimal_places());
  const Interval q = denominator.enclosure(),
                 p = (spec.measure->at_least * denominator).enclosure();
  const double allowed = multiply_down(std::max(add_down(q.low, -p.high), 0.0), total);
  if (!(total > 0 && std::isfinite(total) && multiply_up(lost, q.high) <= allowed)) {
    throw Error(OURO_ERROR_PROOF, "the proved leaves do not make up the stated share");
  }
  return add_down(1, -divide_up(lost, total));
}

}  // namespace ouro
