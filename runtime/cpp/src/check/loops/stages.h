// Loops, by a chain of sets of states. docs/guide/guarantee.md has the argument.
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
