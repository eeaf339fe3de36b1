// One graph for all that a spec relates: from the user's values, through one run or two, to every
// number that a claim or an assumption names. docs/guide/guarantee.md has the argument.
//
// Its inputs are *variables*: the first run's inputs, and then one for each move. That is the
// second run's own value if the move is free, and otherwise the change.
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
