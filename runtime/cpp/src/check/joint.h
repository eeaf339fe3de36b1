// One graph for all that a spec relates: from the user's values, through one run or two, to every
// number that a claim or an assumption names.
//
// Its inputs are *variables*: the first run's inputs, and then one for each move. That is the
// second run's own value if the move is free, and otherwise the change.
//
// It holds the conversion of each input, its curves, the network once or twice, and the numbers
// that the claims name. Each run has rounding terms of its own. A reachability tree on it is the
// proof.
//
// - A feature is a function of the value: the line through its knots, with an error for the
//   conversion and for the rounding of its place. A missing value is a number past the end of the
//   range. The second run's value is the first's plus a change, held inside the box.
// - "If A then C" is "C or not A". So each assumption is one more alternative of every clause, and
//   its weight in the mixture is a Lagrange multiplier. A proof that ignores the assumptions serves
//   too, except for a share. Overflow is excluded in the whole domain, whatever is assumed.
// - In a claim or an assumption, an input may be anywhere within a leeway of the point
//   (assumptions.h). So a claim holds of the value as it was given, and as float32.
// - Two runs are close, and bounds on each would lose that. twins.h bounds their difference.
#pragma once

#include <cstddef>
#include <vector>

#include "bundle/bundle.h"
#include "check/assembly.h"
#include "check/box.h"
#include "check/work.h"

namespace ouro {

// Neuron b is bounded by its difference from `scale` times the earlier neuron a. Those of a second
// run are numbered after those of the first. Any choice is sound.
struct Pair {
  std::size_t b, a;
  double scale;
};

struct Joint : Assembly {
  // For one box of a spec of `first`. `second` makes the second run, and may be the same.
  Joint(const Bundle& first, const Bundle& second, const Spec& spec, std::size_t box,
        const std::vector<Pair>& pairs, Work& work);

  Box root;                       // These four have an entry for each variable.
  std::vector<bool> whole;        //
  std::vector<double> tops;       // The high end of its present values in the domain.
  std::vector<double> stand_ins;  // A number past that, which the graph takes for a missing value.
  // The spec's claims, on the graph's outputs. Each clause ends with one more alternative for each
  // assumption: that it fails.
  std::vector<Clause> clauses;
  // For each output of the graph: the spec's variable that it is, or else whether that is missing.
  struct Column {
    std::size_t variable;
    bool is_flag;
  };
  std::vector<Column> columns;
};

}  // namespace ouro
