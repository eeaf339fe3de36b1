// Branch and bound for a stage of a loop. Its graph has few variables, many linear assumptions, and
// a plant whose `min` and `max` bend right where the states are. So it takes the two cases of such
// a bend apart, cuts variables only for the controller's sake, and finds the multipliers of all
// assumptions and cases by a linear program.
#pragma once

#include <cstddef>
#include <functional>

#include "claims.h"
#include "steps.h"

namespace search {

struct Cases : Steps {
  bool is_proved = false;
  Numbers suspects;  // If not: points that fail, or nearly. There is none if the time ran out.
};

// The table has one set. Each of its clauses ends with the same linear alternatives, its `sides`.
// Now and then `spend` gets the number of bounds that were taken, and it may throw.
Cases prove_by_cases(const Network& network, const ClaimTable& table, std::size_t sides,
                     const Numbers& low, const Numbers& high,
                     const std::function<void(double)>& spend);

}  // namespace search
