#include "check/assumptions.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "check/node.h"
#include "check/rounding.h"

namespace ouro {
namespace {

double size_of(const Range& range) {
  return largest_size({range.low.enclosure().low, range.high.enclosure().high});
}

// Whether it only says that one input is at most another, and both are converted alike. Every
// conversion keeps order, so that needs no slack.
bool is_an_order(const Claim& claim, const Bundle& bundle, const SpecSet& set) {
  const std::vector<Term>& terms = claim.terms;
  if (terms.size() != 2 || claim.bound.sign() != 0) return false;
  const std::size_t a = set.input_of(terms[0]), b = set.input_of(terms[1]);
  const auto is_double = [&](std::size_t i) {
    return !bundle.encoder.empty() && bundle.encoder[i].is_double;
  };
  return terms[0].coefficient == -terms[1].coefficient && is_double(a) == is_double(b) &&
         bundle.input_bits(a) == bundle.input_bits(b);
}

// Over whole numbers, the claim with whole factors: if doubles hold every sum of that exactly.
bool in_whole_numbers(const Claim& claim, const SpecSet& set, Assumption& whole) {
  int places = claim.bound.decimal_places();
  for (const Term& term : claim.terms) places = std::max(places, term.coefficient.decimal_places());
  const Decimal scale = Decimal::power_of_ten(places);
  whole = {{}, (claim.bound * scale).nearest() + (claim.strict ? 1 : 0)};
  double size = std::abs(whole.bound);
  for (const Term& term : claim.terms) {
    const Input& input = set.inputs[set.input_of(term)];
    if (!input.integer) return false;
    whole.parts.push_back({set.input_of(term), (term.coefficient * scale).nearest(), 0});
    size += std::abs(whole.parts.back().factor) * std::max(size_of(input.range), 1.0);
  }
  return size < 0x1p52;
}

// Of the sizes of a sum's terms: more than rounding the factors and adding them in doubles loses.
double share_for_doubles(const Claim& claim) {
  return 0x1p-51 * static_cast<double>(claim.terms.size() + 2);
}

// Of the most that the terms can be: more than the sums of `guarded_in_integers` lose, and than
// converting the inputs to float32 does.
double share_for_integers(const Claim& claim) {
  return 0x1p-23 + 0x1p-29 * static_cast<double>(claim.terms.size());
}

}  // namespace

bool is_read_exactly(const Bundle& bundle, std::size_t input) {
  const Input& own = bundle.specs.inputs[input];
  return (!bundle.encoder.empty() && bundle.encoder[input].is_double) ||
         (own.integer && size_of(own.range) <= 0x1p24);
}

// A proof covers the conversion of every point of the served box, so there is no need to test what
// holds on all of that.
std::vector<Claim> to_guard(const Bundle& bundle, const SpecSet& served) {
  std::vector<Claim> all = served.assume;
  for (const Claim& claim : bundle.specs.assume) {
    const bool is_there = std::find(all.begin(), all.end(), claim) != all.end();
    if (!is_there && !holds_in(claim, {}, served)) all.push_back(claim);
  }
  return all;
}

// A strict assumption gets no slack, or it would admit the very rows that it is there to refuse.
Assumption guarded(const Claim& claim, const Bundle& bundle) {
  const SpecSet& set = bundle.specs;
  const auto is_exact = [&](const Term& t) { return is_read_exactly(bundle, set.input_of(t)); };
  Assumption made;
  if (std::all_of(claim.terms.begin(), claim.terms.end(), is_exact) &&
      in_whole_numbers(claim, set, made)) {
    return made;
  }
  made = {{}, claim.bound.nearest()};
  if (claim.strict) made.bound = std::nextafter(made.bound + DBL_MIN, kInfinity);
  const bool has_slack = !claim.strict && !is_an_order(claim, bundle, set);
  for (const Term& term : claim.terms) {
    const double factor = term.coefficient.nearest();
    const double share = share_for_doubles(claim) + (is_exact(term) ? 0 : 0x1.01p-24);
    made.parts.push_back({set.input_of(term), factor, has_slack ? share * std::abs(factor) : 0});
  }
  return made;
}

// Unless it is exact, each input is cut to 30 bits, and the sum is scaled to at most 2^60. Cutting
// loses 2^-28 of a term's size, and rounding a factor 2^-30 of that of the whole sum. Served ranges
// are inside the bundle's, so they need no more slack than `leeway` allows for.
WholeAssumption guarded_in_integers(const Claim& claim, const Bundle& bundle,
                                    const SpecSet& served) {
  const SpecSet& set = bundle.specs;
  const auto part = [](std::size_t input, int shift, double factor) {
    return ouro_int_part{std::llround(factor), static_cast<std::uint32_t>(input),
                         static_cast<std::uint32_t>(shift)};
  };
  WholeAssumption made{{}, claim.strict ? 1 : 0, true};
  if (is_an_order(claim, bundle, set)) {
    for (const Term& term : claim.terms) {
      made.parts.push_back(part(set.input_of(term), 0, term.coefficient.sign()));
    }
    return made;
  }
  if (Assumption whole; in_whole_numbers(claim, set, whole)) {
    for (const auto& [input, factor, slack] : whole.parts)
      made.parts.push_back(part(input, 0, factor));
    made.bound = std::llround(whole.bound);
    return made;
  }
  const auto steps = [&](std::size_t i) {  // At least the size of a fixed-point value.
    return std::ldexp(size_of(served.inputs[i].range), bundle.input_bits(i)) + 1;
  };
  const auto per_step = [&](const Term& term) {
    return std::ldexp(term.coefficient.nearest(), -bundle.input_bits(set.input_of(term)));
  };
  double total = 0, halves = 0;
  for (const Term& term : claim.terms) {
    total += std::abs(per_step(term)) * steps(set.input_of(term));
    if (!set.inputs[set.input_of(term)].integer) halves += std::abs(per_step(term)) / 2;
  }
  const double scale = 0x1p60 / total;
  for (const Term& term : claim.terms) {
    const int shift = std::max(std::ilogb(steps(set.input_of(term))) - 29, 0);
    made.parts.push_back(
        part(set.input_of(term), shift, std::ldexp(per_step(term) * scale, shift)));
  }
  const double slack = share_for_integers(claim) * total + halves;
  const double bound = claim.bound.nearest() + (claim.strict ? slack : -slack);
  return {made.parts, std::llround(std::clamp(bound * scale, -0x1p62, 0x1p62)), false};
}

// A row that is given as doubles, its conversion to float32, and a point of the box with the same
// conversion are all within 2^-23 of each other's size. In fixed point they may be a step further
// apart. The rest is the guard's slack and its own rounding, each taken twice.
Deviation leeway(const Claim& claim, bool is_assumed, const Term& term, const Bundle& bundle) {
  if (bundle.arithmetic == Arithmetic::kReal) return {};
  const SpecSet& set = bundle.specs;
  const std::size_t i = set.input_of(term);
  double share = is_read_exactly(bundle, i) ? 0 : 0x1p-22, amount = 0;
  const double step = std::ldexp(1, -bundle.input_bits(i));
  if (!set.inputs[i].integer) amount = bundle.integers ? 4 * step : 0x1p-120;
  if (is_assumed) share += 4 * share_for_doubles(claim);
  if (is_assumed && bundle.integers && !guarded_in_integers(claim, bundle, set).is_exact) {
    amount += 4 * share_for_integers(claim) * (size_of(set.inputs[i].range) + step);
  }
  return {to_float32(1.01 * share), to_float32(1.01 * amount)};
}

// Each product of two intervals is least at a pair of their ends.
bool holds_on(const Claim& claim, const Box& box, const SpecSet& set) {
  double least = 0;
  bool has_gaps = false;
  for (const Term& term : claim.terms) {
    const Interval c = term.coefficient.enclosure(), x = box[set.input_of(term)];
    if (!has_present(x)) return true;
    has_gaps = has_gaps || has_missing(x);
    least =
        add_down(least, std::min({multiply_down(c.low, x.low), multiply_down(c.low, x.high),
                                  multiply_down(c.high, x.low), multiply_down(c.high, x.high)}));
  }
  const double bound = claim.bound.enclosure().high;
  return !has_gaps && (claim.strict ? least > bound : least >= bound);
}

bool holds_in(const Claim& claim, const When& when, const SpecSet& set) {
  Box present(set.inputs.size());  // Where an input is missing, the claim holds.
  for (const Term& term : claim.terms) {
    const Range& side = set.range(when, set.input_of(term));
    present[set.input_of(term)] = enclosure({side.low, side.high});
  }
  return holds_on(claim, present, set);
}

}  // namespace ouro
