// Ranges and linear claims, in exact decimals.
#pragma once

#include <cstddef>
#include <vector>

#include "spec/decimal.h"

namespace ouro {

struct Range {  // low <= high. Along an integer input both are whole, and below 10^15 in size.
  Decimal low;
  Decimal high;
  bool missing = false;  // The input may be missing. The ends are then those of the domain.
  bool present = true;   // Or else it is always missing.
};

// The variables of a run are its outputs, and then its inputs. Those of a second run follow.
struct Term {
  std::size_t variable = 0;
  Decimal coefficient;  // Not zero.

  bool operator==(const Term& other) const {
    return variable == other.variable && coefficient == other.coefficient;
  }
};

// The sum of the terms is at least `bound`; above it, if `strict`. It also holds wherever an input
// that it names is missing.
struct Claim {
  std::vector<Term> terms;  // In the order of their variables; at least one.
  Decimal bound;
  bool strict = false;
  bool mirrored = false;  // It was written with < or <=, and has been negated.

  bool operator==(const Claim& other) const {
    return terms == other.terms && bound == other.bound && strict == other.strict;
  }
};
using Clause = std::vector<Claim>;  // At least one of these holds.

}  // namespace ouro
