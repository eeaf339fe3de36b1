// Reachability of a binary network, from the dual multipliers of an LP or SDP relaxation.
#pragma once

#include "bundle/bundle.h"
#include "check/box.h"
#include "check/proof.h"
#include "check/work.h"

namespace ouro::binary {

// Throws unless the next trees of the proof show that the spec holds.
void check_by_multipliers(const Bundle& bundle, const Spec& spec, const Box& domain, Proof& proof,
                          Work& work);

}  // namespace ouro::binary
