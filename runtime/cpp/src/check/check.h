// The checker. It trusts nothing in a bundle, and needs round-to-nearest (see rounding.h).
#pragma once

#include <vector>

#include "bundle/bundle.h"
#include "check/work.h"
#include "spec/spec.h"

namespace ouro {

// Throws unless the certificate proves every spec. Returns what it proves for each: the tolerance
// for monotonicity and sensitivity, and otherwise the share of the box. With `any_order`, it does
// not rely on the native order of operations.
std::vector<double> check_certificate(const Bundle& bundle, bool any_order, Work& work);

// The same, where a spec's second run is of another network. Both have the same specs. The second
// needs no certificate but what excludes overflow.
void check_against(const Bundle& first, const Bundle& second, Work& work);

// Throws unless the `proved` specs imply the `required` ones. `found` is what `check_certificate`
// returned, or empty to go by what the specs state.
void check_requirement(const SpecSet& proved, const std::vector<double>& found,
                       const SpecSet& required, Work& work);

// What that rests on, and needs no proof: the inputs, the outputs and the domain. Call it first.
void check_required_domain(const SpecSet& proved, const SpecSet& required, Work& work);

}  // namespace ouro
