// Whether some boxes together hold another, or some claims imply another. All comparisons are
// exact.
#pragma once

#include <cstddef>
#include <vector>

#include "check/work.h"
#include "spec/spec.h"

namespace ouro {

bool contains(const Range& outer, const Range& inner);

// `box` is one of `set`, and each of the `parts` narrows a domain that holds it. A part must hold
// the whole side along an input that is `kept`. False may also mean that it takes too many pieces.
bool is_covered(const When& box, const SpecSet& set, const std::vector<const When*>& parts,
                const std::vector<bool>& kept, Work& work);

bool claim_implies(const Claim& has, const Claim& needs, Work& work);

// Whether some clause of `has` leaves only alternatives that imply one of those needed.
bool clauses_imply(const std::vector<Clause>& has, const Clause& needs, Work& work);

}  // namespace ouro
