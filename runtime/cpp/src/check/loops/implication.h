// Whether a loop that is proved implies one that a host requires.
#pragma once

#include "check/work.h"
#include "spec/loop.h"

namespace ouro {

// The plant must have the same formulas. Its ranges may be narrower, and its goals fewer, shorter
// or weaker.
bool loop_implies(const Loop& has, const Loop& needs, Work& work);

}  // namespace ouro
