// How far the exact network's output can fall between two points of a box, by a tree that bounds
// its rate of change on every part of that box.
//
// It takes no network with a product, and for sensitivity no encoder or integers either.
#pragma once

#include "check/box.h"
#include "check/replay.h"
#include "check/slopes.h"

namespace ouro {

// `box` is what the network sees. If the centred inputs change by r times a point of `move`, the
// output falls by at most r times the result. Where `move` is not one point, it has only 0 for an
// input that cannot vary in the box.
double most_fall_by_tree(const Box& box, const Box& move, Slopes& slopes, Replay& replay);

}  // namespace ouro
