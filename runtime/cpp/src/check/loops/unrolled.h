// Some steps of a loop as one graph, with claims on its outputs: an ordinary spec.
//
// The graph's inputs are the place of the first state in its set, and then *pushes* for each step
// and for the one after the last: the disturbances, and what each floor takes away.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "bundle/bundle.h"
#include "check/assembly.h"
#include "check/box.h"
#include "check/loops/limits.h"

namespace ouro {

// The states x whose *place* `axes` x is in the box, and that have face . x <= end for each face.
// Any numbers that are finite will do.
struct StateSet {
  Box box;
  std::vector<double> axes;     // [states][states]
  std::vector<double> inverse;  // Nearly that of `axes`.
  std::vector<double> faces;    // [faces][states + 1], with the end last.

  static StateSet initial(const Loop& loop);
};

// That each input of the controller is in its domain.
std::vector<Clause> in_domain(const Loop& loop, const SpecSet& set);

// From each state of one set at step `time`, for so many steps.
struct Stage {
  const StateSet& from;
  const StateSet* to;  // Where those must end, unless no goal is left.
  std::uint64_t time;  // It is 0 only if `from` is the initial set.
  std::size_t steps;
  bool repeats;  // Whether it also stands for all later times.
};

// A clause on states alone is claimed after each step, and any other during it. So no set has to
// lie inside a goal by itself, and an initial range may be as wide as a goal or the domain.
struct Unrolled : Assembly {
  // `limits` hold at every step.
  Unrolled(const Bundle& bundle, const Loop& loop, const Limits& limits, const Stage& stage,
           Work& work);

  Box pushes;  // Their ranges.
  // With a set to end in, the first two for each of its axes are "the place is at least 0", and
  // "minus the place is at least 0", for the caller to give other bounds. Each clause ends with an
  // alternative for each face of the first set: that the state is outside it.
  std::vector<Clause> clauses;
};

}  // namespace ouro
