// Loops, by a chain of sets of states.
//
// A *stage* is some steps of the plant and the controller as one graph (unrolled.h), with rounding
// terms for each run of the network. The goals, the controller's domain and "it ends in the next
// set" are claims on that graph, which a reachability tree proves. A *set* is the cells of a tree
// over a box, along any axes, less what lies beyond some faces. The faces are assumptions of the
// stage that starts there, and claims of the one that ends there.
#pragma once

#include <vector>

#include "check/loops/limits.h"
#include "check/replay.h"

namespace ouro {

// Throws unless the proof shows every goal.
void check_loop(const Loop& loop, const Bundle& bundle, Replay& outer);

// The next part of a certificate: a limit for each state.
std::vector<Limit> read_limits(const Loop& loop, Proof& proof);

}  // namespace ouro
