// Whether a bundle's specs imply those that its host requires. All comparisons are exact, or
// rounded to the safe side.
//
// Apart from any samples, a bundle meets a requirement if it has the same input and output names in
// the same order, its domain contains the required one, its categories start with the required
// ones, it is not limited to whole numbers where the requirement is not, and each required spec is
// implied. Each assumption of its domain must follow from a required one, or from the ranges.
//
// - Reachability: for each box and claim, by proved boxes that together cover it, each with a claim
//   at least as strong. A proof on an L2 ball serves only a ball with the same centre, and no
//   larger.
// - Monotonicity and sensitivity: by specs on the same output that allow at least the same moves.
// - Probability: by one spec with the same box, histograms and assumptions, claims at least as
//   strong and a share at least as high; or by reachability.
//
// Each assumption of a proved spec must follow from one of the required spec's or from its box, or
// be among those of the required domain.
#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "bundle/json.h"
#include "check/assumptions.h"
#include "check/check.h"
#include "check/cover.h"
#include "check/loops/implication.h"
#include "check/order.h"
#include "error.h"

namespace ouro {
namespace {

[[noreturn]] void unmet(const std::string& reason) { throw Error(OURO_ERROR_REQUIREMENT, reason); }

// A decimal that is at least a double, and close to it.
std::optional<Decimal> decimal_above(double value) {
  if (value == 0) return Decimal();
  if (!(1e-90 < value && value < 1e90)) return std::nullopt;
  const int exponent = static_cast<int>(std::log10(value)) - 14 - (value < 1 ? 1 : 0);
  const Decimal found = Decimal::of(std::llround(value / std::pow(10, exponent)) + 2, exponent);
  return found.enclosure().low >= value ? std::optional(found) : std::nullopt;
}

bool allows(const Move& has, const Move& needs) {
  return (!has.least || (needs.least && *has.least <= *needs.least)) &&
         (!has.most || (needs.most && *needs.most <= *has.most));
}

bool same_histogram(const Histogram& a, const Histogram& b) {
  const auto same_axis = [](const HistogramAxis& x, const HistogramAxis& y) {
    return x.input == y.input && x.edges == y.edges;
  };
  return std::equal(a.axes.begin(), a.axes.end(), b.axes.begin(), b.axes.end(), same_axis) &&
         a.weights == b.weights;
}

class Implication {
 public:
  Implication(const SpecSet& proved, std::vector<double> found, const SpecSet& required, Work& work)
      : proved_(proved), found_(std::move(found)), required_(required), work_(work) {
    for (const Spec& spec : proved.specs) {
      for (std::size_t box = 0; box < spec.region.boxes.size(); ++box)
        boxes_.push_back({&spec, box});
    }
  }

  void confirm_interface() const {
    const auto same_name = [](const Input& a, const Input& b) { return a.name == b.name; };
    if (!std::equal(proved_.inputs.begin(), proved_.inputs.end(), required_.inputs.begin(),
                    required_.inputs.end(), same_name)) {
      unmet("the bundle's inputs are not the required ones, in the required order");
    }
    if (proved_.outputs != required_.outputs) {
      unmet("the bundle's outputs are not the required ones, in the required order");
    }
    for (std::size_t i = 0; i < proved_.inputs.size(); ++i) {
      const Input &has = proved_.inputs[i], &needs = required_.inputs[i];
      const std::vector<std::string>&known = has.categories, &used = needs.categories;
      if (known.empty() != used.empty() || known.size() < used.size() ||
          !std::equal(used.begin(), used.end(), known.begin())) {
        unmet("the bundle's categories of " + quoted(has.name) +
              " do not start with the required ones, in the required order");
      }
      if (!has.time.empty() && !needs.time.empty() && has.time != needs.time) {
        unmet("the bundle takes another kind of time for " + quoted(has.name));
      }
      if (needs.range.missing && !has.range.missing) {
        unmet("the bundle does not cover a missing value of " + quoted(has.name));
      }
      if (!contains(has.range, needs.range)) {
        unmet("the bundle's range of " + quoted(has.name) + " does not contain the required one");
      }
      if (has.integer && !needs.integer) {
        unmet("the bundle covers only whole numbers for " + quoted(has.name));
      }
    }
  }

  // A domain that is a union of boxes must hold the required one, or each of its boxes.
  void confirm_domain() {
    const auto confirm = [&](const When& box) {
      if (!covers(box, {}, [](const ProvedBox&) { return true; })) {
        unmet("the bundle answers only in its boxes, and they do not hold the required domain");
      }
    };
    for (const Claim& claim : proved_.assume) {
      if (!follows(claim, required_.assume, {}))
        unmet("the bundle assumes more of its inputs than is required");
    }
    if (!proved_.only_in_boxes) return;
    if (!required_.only_in_boxes) return confirm({});
    for (const Spec& spec : required_.specs)
      std::for_each(spec.region.boxes.begin(), spec.region.boxes.end(), confirm);
  }

  bool holds(const Spec& needs) {
    if (needs.loop) return loop_holds(*needs.loop);
    const auto implies_it = [&](const Spec& has) {
      work_.spend(64);
      return has.measure && share_implies(has, needs);
    };
    return (needs.measure && std::any_of(proved_.specs.begin(), proved_.specs.end(), implies_it)) ||
           holds_everywhere(needs);
  }

 private:
  struct ProvedBox {
    const Spec* spec;
    std::size_t box;

    const When& when() const { return spec->region.boxes[box]; }
    // Boxes with the same claims have the same key.
    std::pair<const Spec*, std::size_t> key() const {
      return {spec, spec->claims.bounds.empty() ? 0 : box};
    }
  };

  // The proof keeps the controller's inputs in the bundle's domain. A host that serves less than
  // that would refuse or clamp some of them.
  bool loop_holds(const Loop& needs) {
    for (std::size_t i = 0; i < proved_.inputs.size(); ++i) {
      const Input &has = proved_.inputs[i], &served = required_.inputs[i];
      work_.spend(256);
      if (!contains({served.range.low, served.range.high}, {has.range.low, has.range.high}) ||
          served.integer) {
        unmet("a required loop needs the bundle's whole range of " + quoted(has.name));
      }
    }
    return std::any_of(proved_.specs.begin(), proved_.specs.end(), [&](const Spec& has) {
      work_.spend(64);
      return has.loop && loop_implies(*has.loop, needs, work_);
    });
  }

  // Inputs that `has` does not narrow are covered by confirm_interface.
  bool box_contains(const When& has, const When& needs) {
    work_.spend(64 * (has.size() + 1));
    return std::all_of(has.begin(), has.end(), [&](const Narrowing& named) {
      return contains(named.range, required_.range(needs, named.input));
    });
  }

  bool ball_contains(const Spec& has, const Spec& needs) {
    if (!has.region.ball) return true;
    work_.spend(16 * has.region.ball->centre.size());
    return needs.region.ball && needs.region.ball->centre == has.region.ball->centre &&
           needs.region.ball->radius <= has.region.ball->radius;
  }

  bool claims_imply(const ProvedBox& has, const Clause& needs) {
    if (expanded_for_ != has.key()) expanded_ = as_proved(has);
    expanded_for_ = has.key();
    return clauses_imply(expanded_, needs, work_);
  }

  double found_for(const Spec& spec) const {
    return found_.empty() ? NAN : found_[static_cast<std::size_t>(&spec - proved_.specs.data())];
  }

  // For a spec with an order and no measure, what the checker found is a tolerance. That may be
  // smaller than the one that is stated.
  std::vector<Clause> as_proved(const ProvedBox& has) {
    std::vector<Clause> clauses = expand(*has.spec, has.box);
    if (!order_of(*has.spec, proved_)) return clauses;
    if (const std::optional<Decimal> tolerance = decimal_above(found_for(*has.spec))) {
      clauses[0][0].bound = std::max(clauses[0][0].bound, -*tolerance);
    }
    return clauses;
  }

  std::vector<Clause> expand(const Spec& spec, std::size_t box) {
    work_.spend(proved_.outputs.size() * (1 + 256 * spec.claims.class_in.size()));
    for (const Clause& clause : spec.claims.then) {
      for (const Claim& claim : clause) work_.spend(256 * claim.terms.size());
    }
    return clauses_of(spec, box, proved_.outputs.size());
  }

  // The search starts where the last one ended, so boxes in the bundle's order cost one step each.
  template <class Test>
  bool some_box(Test passes) {
    for (std::size_t tried = 0; tried < boxes_.size(); ++tried) {
      work_.spend(16);
      if (passes(boxes_[cursor_])) return true;
      cursor_ = (cursor_ + 1) % boxes_.size();
    }
    return false;
  }

  // By the proved boxes that pass the test: one of them, or several together. Two runs must lie in
  // the same one, so each must hold the whole side of an input that moves.
  template <class Test>
  bool covers(const When& box, const std::vector<Move>& moves, Test passes) {
    if (some_box(
            [&](const ProvedBox& has) { return box_contains(has.when(), box) && passes(has); })) {
      return true;
    }
    std::vector<const When*> parts;
    for (const ProvedBox& has : boxes_) {
      if (passes(has)) parts.push_back(&has.when());
    }
    work_.spend(256 * required_.inputs.size());
    std::vector<bool> kept(required_.inputs.size());
    for (const Move& move : moves) kept[move.input] = true;
    return is_covered(box, required_, parts, kept, work_);
  }

  bool holds_everywhere(const Spec& needs) {
    std::vector<Clause> clauses;
    for (std::size_t box = 0; box < needs.region.boxes.size(); ++box) {
      const When& when = needs.region.boxes[box];
      if (box == 0 || !needs.claims.bounds.empty()) clauses = expand(needs, box);
      for (const Clause& clause : clauses) {
        const auto implies_it = [&](const ProvedBox& has) {
          return !has.spec->measure && assumes_less(*has.spec, needs, when) &&
                 ball_contains(*has.spec, needs) && claims_imply(has, clause);
        };
        if (!covers(when, needs.moves, implies_it)) return false;
      }
    }
    return true;
  }

  // Whether it follows from one of those assumptions, or from the box.
  bool follows(const Claim& claim, const std::vector<Claim>& assumed, const When& when) {
    const auto implies_it = [&](const Claim& each) { return claim_implies(each, claim, work_); };
    if (std::any_of(assumed.begin(), assumed.end(), implies_it)) return true;
    work_.spend(1024 * claim.terms.size() + 16 * required_.inputs.size());
    return holds_in(claim, when, required_);
  }

  // Whatever runs `needs` is about in that box, `has` is about them too.
  bool assumes_less(const Spec& has, const Spec& needs, const When& when) {
    if (has.two_runs != needs.two_runs) return false;
    work_.spend(has.moves.size());
    auto needed = needs.moves.begin();
    for (const Move& move : has.moves) {
      const bool moves = needed != needs.moves.end() && needed->input == move.input;
      if (!allows(move, moves ? *needed++ : Move{move.input, Decimal(), Decimal()})) return false;
    }
    return needed == needs.moves.end() &&
           std::all_of(has.assume.begin(), has.assume.end(), [&](const Claim& claim) {
             return is_guarded(claim) || follows(claim, needs.assume, when);
           });
  }

  // It must be the very same, since a guard may give more slack to one that is stronger.
  bool is_guarded(const Claim& claim) {
    return std::any_of(required_.assume.begin(), required_.assume.end(), [&](const Claim& each) {
      work_.spend(256 * each.terms.size());
      return each == claim || required_.of_second_run(each) == claim;
    });
  }

  // A share is of the inputs that meet the assumptions, so those must be the same.
  bool assumes_the_same(const Spec& has, const Spec& needs) {
    const auto within = [&](const std::vector<Claim>& some, const Spec& spec, const SpecSet& set) {
      return std::all_of(some.begin(), some.end(), [&](const Claim& claim) {
        const auto implies_it = [&](const Claim& each) {
          return claim_implies(each, claim, work_);
        };
        return std::any_of(spec.assume.begin(), spec.assume.end(), implies_it) ||
               std::any_of(set.assume.begin(), set.assume.end(), implies_it);
      });
    };
    return within(has.assume, needs, required_) && within(proved_.assume, needs, required_) &&
           within(needs.assume, has, proved_) && within(required_.assume, has, proved_);
  }

  // All claims must come from the one spec, since two shares need not be the same part of the box.
  bool share_implies(const Spec& has, const Spec& needs) {
    if (!assumes_the_same(has, needs)) return false;
    work_.spend(64 * proved_.inputs.size());
    for (std::size_t i = 0; i < proved_.inputs.size(); ++i) {
      const Range& a = proved_.range(has.region.boxes.front(), i);
      const Range& b = required_.range(needs.region.boxes.front(), i);
      // A share holds for the present values, and for a missing one, each on its own.
      if (!contains(a, b) || (b.present && !(a.low == b.low && a.high == b.high))) return false;
      if (proved_.inputs[i].integer != required_.inputs[i].integer) return false;
    }
    for (const Histogram& histogram : has.measure->histograms)
      work_.spend(32 * histogram.weights.size());
    const Decimal& share = needs.measure->at_least;
    if (!(share <= has.measure->at_least || share.enclosure().high <= found_for(has)) ||
        !std::equal(has.measure->histograms.begin(), has.measure->histograms.end(),
                    needs.measure->histograms.begin(), needs.measure->histograms.end(),
                    same_histogram)) {
      return false;
    }
    const std::vector<Clause> clauses = expand(needs, 0);
    return std::all_of(clauses.begin(), clauses.end(), [&](const Clause& clause) {
      return claims_imply({&has, 0}, clause);
    });
  }

  const SpecSet& proved_;
  std::vector<double> found_;
  const SpecSet& required_;
  Work& work_;
  std::vector<ProvedBox> boxes_;
  std::size_t cursor_ = 0;
  std::pair<const Spec*, std::size_t> expanded_for_;
  std::vector<Clause> expanded_;
};

}  // namespace

void check_required_domain(const SpecSet& proved, const SpecSet& required, Work& work) {
  Implication implication(proved, {}, required, work);
  implication.confirm_interface();
  implication.confirm_domain();
}

void check_requirement(const SpecSet& proved, const std::vector<double>& found,
                       const SpecSet& required, Work& work) {
  Implication implication(proved, found, required, work);
  for (std::size_t k = 0; k < required.specs.size(); ++k) {
    if (!implication.holds(required.specs[k])) {
      unmet("the bundle proves nothing as strong as the required " + required.label(k));
    }
  }
}

}  // namespace ouro
