// A line is its value at the middle of the leaf, plus a sum S of independent terms a U, where U is
// uniform from -1 to 1. The mean of exp(t U) is sinh(t) / t <= exp(t^2 / 6). So for a margin m > 0,
//
//   the chance that S <= -m is at most exp(-3 m^2 / (2 (the sum of a^2))),
//
// by Chernoff's bound. It is also at most 1/2, because S is symmetric.
#include "check/tails.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "check/rounding.h"

namespace ouro {
namespace {

// At least exp(-x), as any part of its series is at most exp(x). The last factor pays for the
// rounding here, and for 2^-36 of x.
double falling_exponential(double x) {
  double sum = 1, term = 1;
  for (int n = 1; n <= 24; ++n) sum += term *= std::min(x, 64.0) / n;
  return (1 + 0x1p-24) / sum;
}

}  // namespace

Tails::Tails(const Spec& spec, std::vector<std::size_t> uniform, Replay& replay)
    : replay_(replay), uniform_(std::move(uniform)) {
  if (replay.encoding.exists() || replay.bounds.integers()) {
    throw Error(OURO_ERROR_PROOF, "tails need a network that reads its inputs as they are");
  }
  replay.work.spend(replay.set.outputs.size() * (1 + 1024 * spec.claims.class_in.size()));
  for (const Clause& clause : clauses_of(spec, 0, replay.set.outputs.size())) {
    std::vector<Enclosed>& enclosed = clauses_.emplace_back();
    for (const Claim& claim : clause) {
      enclosed.push_back({{}, claim.bound.enclosure().high});
      for (const Term& term : claim.terms) {
        enclosed.back().terms.emplace_back(term.variable, term.coefficient.enclosure());
      }
    }
  }
}

// A clause fails at most as often as any one of its claims.
double Tails::failing_share(const Box& leaf) {
  replay_.enter(leaf);
  double total = 0;
  for (const std::vector<Enclosed>& clause : clauses_) {
    double share = 1;
    for (const Enclosed& claim : clause) share = std::min(share, failing_share(claim, leaf));
    total = add_up(total, share);
  }
  return std::min(total, 1.0);
}

double Tails::failing_share(const Enclosed& claim, const Box& leaf) {
  Bounds& bounds = replay_.bounds;
  replay_.work.spend(bounds.output_count() + 32 * leaf.size() + 1024);
  std::vector<double> coefficients(bounds.output_count());
  double size = std::abs(claim.bound);  // The slack on it pays for using one end of each enclosure.
  for (const auto& [output, c] : claim.terms) {
    coefficients[output] += c.low;
    size += std::abs(c.low) * bounds.outputs()[output].value_size;
  }
  const Line line = bounds.line_under(coefficients, {});

  // Converting and centring move an input, and each end of its range, by less than half of `off`.
  std::vector<Interval> middles = bounds.centred_inputs();
  double squares = kUnderflow;
  for (const std::size_t i : uniform_) {
    const double off = 0x1p-21 * (largest_size(leaf[i]) + largest_size(middles[i])) + kFlush;
    const double middle = (middles[i].low + middles[i].high) / 2;
    const double reach = line.slopes[i] * (leaf[i].high - leaf[i].low) / 2;
    middles[i] = {middle - off, middle + off};
    squares += reach * reach;
  }
  const double margin =
      line.least(middles, bounds.slack()) - (claim.bound + (bounds.slack() * size + kUnderflow));
  if (!(margin > 0 && margin < kMaxSize && std::isfinite(squares))) return 1;
  return std::min(0.5, falling_exponential(1.5 * margin * margin / squares));
}

}  // namespace ouro
