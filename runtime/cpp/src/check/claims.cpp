#include "check/claims.h"

#include <algorithm>
#include <cmath>

#include "check/rounding.h"

namespace ouro {
namespace {

constexpr std::size_t kMostCompared = 8;  // Alternatives of a clause.

// As in "y <= 0.1 or y >= 0.1". The decimals are compared exactly.
bool leaves_nothing_out(const Clause& clause, Work& work) {
  const auto opposite = [](const Term& a, const Term& b) {
    return a.variable == b.variable && a.coefficient == -b.coefficient;
  };
  if (clause.size() > kMostCompared) return false;
  for (const Claim& a : clause) {
    work.spend(256 * clause.size() * a.terms.size());
    for (const Claim& b : clause) {
      if (std::equal(a.terms.begin(), a.terms.end(), b.terms.begin(), b.terms.end(), opposite) &&
          (a.strict && b.strict ? a.bound < -b.bound : a.bound <= -b.bound)) {
        return true;
      }
    }
  }
  return false;
}

}  // namespace

Claims::Claims(const Spec& spec, Replay& replay) : spec_(spec), replay_(replay) {
  replay.work.spend(replay.set.outputs.size() * (1 + 1024 * spec.claims.class_in.size()));
  for (const Clause& clause : clauses_of(spec, 0, replay.set.outputs.size())) {
    std::vector<Enclosed>& enclosed = clauses_.emplace_back();
    for (const Claim& claim : clause) {
      enclosed.push_back({{}, claim.bound.enclosure(), claim.strict, {}});
      for (const Term& term : claim.terms) {
        enclosed.back().terms.emplace_back(term.variable, term.coefficient.enclosure());
      }
    }
  }
}

void Claims::select(std::size_t box) {
  if (spec_.claims.bounds.empty()) return;
  const std::size_t count = spec_.claims.bounds.size() / spec_.region.boxes.size();
  replay_.work.spend(512 * count);
  std::size_t next = box * count;
  for (std::vector<Enclosed>& clause : clauses_) {
    for (Enclosed& claim : clause) claim.bound = spec_.claims.bounds[next++].enclosure();
  }
}

// This gives away no slack, so it can prove a claim that is met with equality, such as relu(z) >=
// 0.
bool Claims::holds_by_intervals(const Enclosed& claim) const {
  replay_.work.spend(64 * claim.terms.size());
  double least = 0;
  for (const auto& [output, c] : claim.terms) {
    least = add_down(least, least_product(c, replay_.bounds.outputs()[output].value));
  }
  return claim.follows_from(least);
}

bool Claims::holds_exactly(std::size_t clause) const {
  const ClaimSet& stated = spec_.claims;
  if (clause < stated.then.size() && stated.bounds.empty() &&
      leaves_nothing_out(stated.then[clause], replay_.work)) {
    return true;
  }
  if (replay_.bundle == nullptr) return false;
  const ExactBounds exact(*replay_.bundle, replay_.any_order, replay_.bounds, replay_.work);
  return std::any_of(clauses_[clause].begin(), clauses_[clause].end(), [&](const Enclosed& claim) {
    return claim.follows_from(exact.least(claim.terms));
  });
}

// Returns the size of what was added. The slack on it pays for using one end of each enclosure.
double Claims::add_terms(const Enclosed& claim, double multiplier, std::vector<double>& sum) const {
  double size = 0;
  for (const auto& [output, c] : claim.terms) {
    sum[output] += multiplier * c.low;
    size += std::abs(c.low) * replay_.bounds.outputs()[output].value_size;
  }
  return multiplier * size;
}

// If all multipliers are at least 0 and the sum of multiplier * (terms - bound) is above 0, then
// some claim has terms > bound.
void Claims::confirm(std::size_t clause, bool hinted) {
  Bounds& bounds = replay_.bounds;
  const std::vector<Enclosed>& claims = clauses_[clause];
  replay_.work.spend(bounds.output_count());
  std::vector<double> coefficients(bounds.output_count());
  double bound = 0, size = 0;
  bool plainly_holds = false;
  for (const Enclosed& claim : claims) {
    const double multiplier = claims.size() > 1 ? replay_.proof.hint() : 1;
    if (multiplier < 0) replay_.proof.reject("a multiplier is negative");
    size += add_terms(claim, multiplier, coefficients) + multiplier * std::abs(claim.bound.high);
    bound += multiplier * claim.bound.high;
    plainly_holds = holds_by_intervals(claim) || plainly_holds;
  }
  const Hints hints = hinted ? replay_.proof.hints(bounds.neuron_count()) : Hints();
  if (plainly_holds || bounds.region_is_empty()) return;
  const double least =
      bounds.line_under(coefficients, hints).least(bounds.centred_inputs(), bounds.slack());
  if (!(least > bound + (bounds.slack() * size + kUnderflow)) && !holds_exactly(clause)) {
    replay_.proof.reject("the bounds over the leaf do not prove the claim");
  }
}

void Claims::draw_lines() {
  std::size_t kept = 0;
  for (std::vector<Enclosed>& clause : clauses_) {
    for (Enclosed& claim : clause) {
      kept += replay_.domain.size();
      if (kept > std::size_t{1} << 22) {
        throw Error(OURO_ERROR_LIMIT, "a shared tree's claims times the inputs are more than 2^22");
      }
      std::vector<double> coefficients(replay_.set.outputs.size());
      const double size = add_terms(claim, 1, coefficients);
      claim.line = replay_.bounds.line_under(coefficients, {});
      claim.line.size += size;
    }
  }
}

bool Claims::hold_on(const Box& box) const {
  const std::vector<Interval> inputs = replay_.bounds.centred(box);
  const auto holds = [&](const Enclosed& claim) {
    replay_.work.spend(4 * inputs.size() + 16);
    return claim.line.least(inputs, replay_.bounds.slack()) > claim.bound.high;
  };
  return std::all_of(clauses_.begin(), clauses_.end(), [&](const std::vector<Enclosed>& clause) {
    return std::any_of(clause.begin(), clause.end(), holds);
  });
}

}  // namespace ouro
