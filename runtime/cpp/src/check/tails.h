// How much of a leaf may fail, where a line under a claim does not prove it in every corner.
//
// It counts uniform real inputs, and takes the others at their worst. It is not for a spec with
// assumptions or claims on inputs, nor for a network with an encoder or in integers.
#pragma once

#include <cstddef>
#include <vector>

#include "check/exact.h"
#include "check/replay.h"

namespace ouro {

class Tails {
 public:
  // On each leaf, the `uniform` inputs are spread evenly, whatever the others are.
  Tails(const Spec& spec, std::vector<std::size_t> uniform, Replay& replay);

  double failing_share(const Box& leaf);  // At least that share of its weight, and at most 1.

 private:
  struct Enclosed {
    Terms terms;
    double bound;
  };

  double failing_share(const Enclosed& claim, const Box& leaf);

  Replay& replay_;
  std::vector<std::size_t> uniform_;
  std::vector<std::vector<Enclosed>> clauses_;
};

}  // namespace ouro
