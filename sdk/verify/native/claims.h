// Tries to prove, or to refute, clauses over the region of a relaxation.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "dual.h"
#include "relaxation.h"

namespace search {

// A claim says coefficients . outputs >= bound (or >). Clause c has the claims from clause_start[c]
// up to clause_start[c + 1], and set s has clauses in the same way.
struct ClaimTable {
  std::size_t outputs;
  Numbers coefficients;  // [claims][outputs]
  Numbers bound;
  std::vector<bool> strict;
  std::vector<std::size_t> clause_start, set_start;
  // Both are empty, except for a joint graph. There a *side* is an alternative on inputs alone,
  // such as that an assumption fails. Its pace is the size that its multiplier is likely to have,
  // and is 0 for any other claim. Its row has about its coefficients on the graph's inputs.
  Numbers paces, rows;

  Target target(std::size_t clause) const {
    const std::size_t first = clause_start[clause];
    return {&coefficients[first * outputs], &bound[first], clause_start[clause + 1] - first,
            SIZE_MAX, paces.empty() ? nullptr : &paces[first]};
  }
};

// A line under a mixture of a clause's claims. The clause holds if `least` is above 0.
struct Attempt {
  Line line;
  Numbers mixture;  // Of float32 numbers, which a certificate can hold.
  Hints hints;
};

class ClaimJudge {
 public:
  ClaimJudge(Relaxation& relaxation, const ClaimTable& table)
      : relaxation_(relaxation), table_(table) {}

  // With the usual slopes.
  void attempt(std::size_t clause, Attempt& best);

  // With the mixture that `attempt` holds, and these slopes.
  void attempt(std::size_t clause, const Choice* choice, Attempt& attempt);

  // Whether the clause fails at every point of the box.
  bool refute(std::size_t clause);

 private:
  double by_intervals(std::size_t claim) const;
  bool holds_exactly(std::size_t clause) const;
  bool mix(const Target& target, Numbers& best) const;
  void add_sides(const Target& target, Numbers& weights) const;

  Relaxation& relaxation_;
  const ClaimTable& table_;
  Numbers row_;
  std::vector<Attempt> singles_;
  Attempt mixed_;
};

}  // namespace search
