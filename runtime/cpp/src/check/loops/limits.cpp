#include "check/loops/limits.h"

#include <algorithm>
#include <cstddef>
#include <utility>

namespace ouro {
namespace {

using End = std::optional<Fraction>;

constexpr std::size_t kMaxLength = 120;  // A longer end is dropped, which only widens a limit.
constexpr std::size_t kCost = 65536;     // Of a few operations on such ends.

Fraction whole(int number) { return {Decimal::of(number)}; }

End kept_short(Fraction value) {
  if (value.top.length() + value.bottom.length() > kMaxLength) return std::nullopt;
  return value;
}

bool operator<(const Fraction& a, const Fraction& b) { return a.top * b.bottom < b.top * a.bottom; }

End plus(const End& a, const End& b) {
  if (!a || !b) return std::nullopt;
  if (a->bottom == b->bottom) return kept_short({a->top + b->top, a->bottom});
  return kept_short({a->top * b->bottom + b->top * a->bottom, a->bottom * b->bottom});
}

End times(const End& a, const End& b) {
  return a && b ? kept_short({a->top * b->top, a->bottom * b->bottom}) : std::nullopt;
}

Limit scaled(const Limit& x, const Fraction& factor) {
  if (factor.top.sign() == 0) return {factor, factor};
  if (factor.top.sign() > 0) return {times(x.low, factor), times(x.high, factor)};
  return {times(x.high, factor), times(x.low, factor)};
}

Limit negated(const Limit& x) { return scaled(x, whole(-1)); }

bool is_never_negative(const Limit& x) { return x.low && x.low->top.sign() >= 0; }

// The larger of two values is at least either low end, and at most the larger high end.
Limit larger(const Limit& a, const Limit& b) {
  return {std::max(a.low, b.low, [](const End& x, const End& y) { return y && (!x || *x < *y); }),
          a.high && b.high ? End(*a.high < *b.high ? b.high : a.high) : std::nullopt};
}

Limit smaller(const Limit& a, const Limit& b) { return negated(larger(negated(a), negated(b))); }

// x y is linear in y, so it is between x times the two ends of y.
Limit product(const Limit& x, const Limit& y) {
  if (y.low && y.high) {
    const Limit a = scaled(x, *y.low), b = scaled(x, *y.high);
    return {smaller(a, b).low, larger(a, b).high};
  }
  return {is_never_negative(x) && is_never_negative(y) ? times(x.low, y.low) : std::nullopt, {}};
}

Limit power(const Limit& x, float exponent) {
  Limit not_negative{whole(0), {}};
  if (exponent < 0) return is_never_negative(x) ? not_negative : Limit{};
  if (exponent < 1) return not_negative;
  const int count = static_cast<int>(exponent);
  Limit found = x;
  for (int k = 1; k < count; ++k) found = product(found, x);
  return count % 2 == 0 ? larger(found, not_negative) : found;
}

// floor(x) is at most x and above x - 1. It is at least any whole number that x is.
Limit floor_of(const Limit& x) {
  if (x.low && x.low->top.is_whole() && x.low->bottom == Decimal::of(1)) return x;
  const Limit found{plus(x.low, whole(-1)), x.high};
  return is_never_negative(x) ? larger(found, {whole(0), whole(0)}) : found;
}

Limit limit_of(const Range& range) { return {Fraction{range.low}, Fraction{range.high}}; }

}  // namespace

Limits::Limits(const Loop& loop, std::vector<Limit> of_states, Work& work)
    : loop_(loop), work_(work), all_(std::move(of_states)) {
  work.spend(kCost * loop.quantities());
  for (const Loop::Variable& each : loop.disturbances) all_.push_back(limit_of(each.range));
  all_.resize(loop.first_formula());
  for (const Formula& formula : loop.formulas) all_.push_back(of(formula));
}

Limits Limits::at_start(const Loop& loop, Work& work) {
  std::vector<Limit> initial;
  initial.reserve(loop.states.size());
  for (const Loop::Variable& each : loop.states) initial.push_back(limit_of(each.range));
  return {loop, std::move(initial), work};
}

Limit Limits::sum(const std::vector<Term>& terms, const Decimal& constant) const {
  work_.spend(kCost * terms.size());
  Limit found{Fraction{constant}, Fraction{constant}};
  for (const Term& term : terms) {
    const Limit part = scaled(all_[term.variable], {term.coefficient});
    found = {plus(found.low, part.low), plus(found.high, part.high)};
  }
  return found;
}

Limit Limits::of(const Formula& formula) const {
  const auto operand = [&](std::size_t k) -> const Limit& { return all_[formula.of[k]]; };
  switch (formula.op) {
    case Formula::Op::kSum: {
      std::vector<Term> terms;
      for (const std::size_t each : formula.of)
        terms.push_back({each, formula.weights[terms.size()]});
      return scaled(sum(terms, formula.plus), {Decimal::of(1), formula.over});
    }
    case Formula::Op::kProduct: {
      const bool is_bounded = operand(1).low && operand(1).high;
      return product(operand(is_bounded ? 0 : 1), operand(is_bounded ? 1 : 0));
    }
    case Formula::Op::kMin:
      return smaller(operand(0), operand(1));
    case Formula::Op::kMax:
      return larger(operand(0), operand(1));
    case Formula::Op::kPower:
      work_.spend(8 * kCost);
      return power(operand(0), formula.exponent);
    case Formula::Op::kFloor:
      return floor_of(operand(0));
    case Formula::Op::kExp:
      return {whole(0), {}};
    case Formula::Op::kSigmoid:
      return {whole(0), whole(1)};
    case Formula::Op::kTanh:
    case Formula::Op::kSin:
    case Formula::Op::kCos:
      return {whole(-1), whole(1)};
    case Formula::Op::kLog:
      break;
  }
  return {};
}

bool Limits::imply(const Clause& clause) const {
  return std::any_of(clause.begin(), clause.end(), [&](const Claim& claim) {
    const End room = sum(claim.terms, -claim.bound).low;
    return room && room->top.sign() >= (claim.strict ? 1 : 0);
  });
}

std::vector<bool> Limits::kept() const {
  std::vector<bool> found;
  for (std::size_t i = 0; i < loop_.states.size(); ++i) {
    const Limit start = limit_of(loop_.states[i].range), &own = all_[i],
                &next = all_[loop_.next[i]];
    const End least = smaller(start, next).low, most = larger(start, next).high;
    found.push_back(!own.low || (least && !(*least < *own.low)));
    found.push_back(!own.high || (most && !(*own.high < *most)));
  }
  return found;
}

}  // namespace ouro
