#include "check/cover.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

namespace ouro {
namespace {

constexpr std::size_t kMaxSides = std::size_t{1} << 20;  // Of all the pieces of one box.

// The part of `side` that `taken` holds, and then those that it leaves; or nothing, if it holds no
// more than an edge. Along a real input the rest keeps its edge, which loses nothing: closed boxes
// that cover all points near an edge cover that too.
std::vector<Range> cut(const Range& side, const Range& taken, bool whole) {
  if (contains(taken, side)) return {side};
  const Range absent{side.low, side.high, true, false};
  if (side.missing && taken.missing && !taken.present) return {absent, {side.low, side.high}};
  if (!side.present || !taken.present) return {};
  Range inside{std::max(side.low, taken.low), std::min(side.high, taken.high)};
  const bool is_edge = !whole && side.low < side.high && inside.low == inside.high;
  if (inside.high < inside.low || is_edge) return {};
  std::vector<Range> parts{inside};
  if (side.missing) parts.push_back(absent);
  const auto past = [&](const Decimal& end, double way) {  // No whole number lies between.
    const Interval near = end.enclosure();
    const double next = way > 0 ? std::floor(near.low) + 1 : std::ceil(near.high) - 1;
    return whole ? Decimal::of(static_cast<std::int64_t>(next)) : end;
  };
  if (side.low < inside.low) parts.push_back({side.low, std::max(past(inside.low, -1), side.low)});
  if (inside.high < side.high) {
    parts.push_back({std::min(past(inside.high, 1), side.high), side.high});
  }
  return parts;
}

}  // namespace

bool contains(const Range& outer, const Range& inner) {
  if (inner.missing && !outer.missing) return false;
  return !inner.present || (outer.present && outer.low <= inner.low && inner.high <= outer.high);
}

// Takes one part after another out of the box. What each leaves is for the later ones to cover.
bool is_covered(const When& box, const SpecSet& set, const std::vector<const When*>& parts,
                const std::vector<bool>& kept, Work& work) {
  std::vector<std::pair<std::vector<Range>, std::size_t>> left(1);
  for (std::size_t i = 0; i < set.inputs.size(); ++i) left[0].first.push_back(set.range(box, i));
  for (std::size_t sides = 0; !left.empty();) {
    auto [piece, next] = std::move(left.back());
    left.pop_back();
    const auto parts_of = [&, &own = piece](const Narrowing& named) {
      work.spend(1024);
      return cut(own[named.input], named.range, set.inputs[named.input].integer);
    };
    const auto meets = [&](const Narrowing& named) {
      const std::size_t count = parts_of(named).size();
      return count == 1 || (count > 1 && !kept[named.input]);
    };
    while (next < parts.size() && !std::all_of(parts[next]->begin(), parts[next]->end(), meets)) {
      ++next;
    }
    if (next == parts.size()) return false;
    for (const Narrowing& named : *parts[next]) {
      const std::vector<Range> own = parts_of(named);
      for (std::size_t k = own.size(); k-- > 0;) {
        if ((sides += piece.size()) > kMaxSides) return false;
        work.spend(256 * piece.size());
        piece[named.input] = own[k];
        if (k > 0) left.emplace_back(piece, next + 1);
      }
    }
  }
  return true;
}

// Scale both to the same first coefficient. Then the terms must agree, and `has` bound them more.
bool claim_implies(const Claim& has, const Claim& needs, Work& work) {
  work.spend(64);
  if (has.terms.size() != needs.terms.size()) return false;
  const Decimal has_scale = needs.terms.front().coefficient.magnitude();
  const Decimal needs_scale = has.terms.front().coefficient.magnitude();
  for (std::size_t k = 0; k < has.terms.size(); ++k) {
    if (has.terms[k].variable != needs.terms[k].variable) return false;
    work.spend(1024);
    if (compare(has.terms[k].coefficient * has_scale, needs.terms[k].coefficient * needs_scale)) {
      return false;
    }
  }
  const int stronger = compare(has.bound * has_scale, needs.bound * needs_scale);
  return stronger > 0 || (stronger == 0 && (has.strict || !needs.strict));
}

bool clauses_imply(const std::vector<Clause>& has, const Clause& needs, Work& work) {
  const auto meets_one = [&](const Claim& claim) {
    return std::any_of(needs.begin(), needs.end(),
                       [&](const Claim& needed) { return claim_implies(claim, needed, work); });
  };
  return std::any_of(has.begin(), has.end(), [&](const Clause& clause) {
    return std::all_of(clause.begin(), clause.end(), meets_one);
  });
}

}  // namespace ouro
