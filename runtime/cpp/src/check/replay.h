// One function for each kind of proof. Each throws unless the proof holds.
#pragma once

#include <vector>

#include "check/bounds.h"
#include "check/box.h"
#include "check/encoding.h"
#include "check/order.h"
#include "check/proof.h"
#include "check/work.h"
#include "spec/spec.h"

namespace ouro {

struct Replay {
  const SpecSet& set;
  Box domain;
  std::vector<bool> integer;  // For each input.
  Encoding encoding;
  Bounds bounds;  // Its boxes are what the network sees.
  Proof& proof;
  Work& work;
  const Bundle* bundle = nullptr;  // Unless `bounds` are those of a joint graph.
  bool any_order = true;           // Whether a back end may add in any order.

  void enter(const Box& box) { bounds.enter(encoding.seen(box)); }
};

void check_reachability(const Spec& spec, Replay& replay);
void check_reachability_by_shared_tree(const Spec& spec, Replay& replay);

// Returns a proved lower bound on the share.
double check_probability(const Spec& spec, Replay& replay, bool has_tails = false);

// `second` makes the second run, if there is one. Returns as the functions around it do.
double check_jointly(const Spec& spec, const Bundle& first, const Bundle& second, Replay& outer);

// Returns the proved tolerance.
double check_monotonicity(const Spec& spec, Replay& replay);

// In the native order of operations, the tolerance is 0.
void check_monotonicity_by_signs(const Spec& spec, bool has_trees, Replay& replay);

// After a proof by signs: returns the tolerance for any other order.
double check_tolerance_in_any_order(const Spec& spec, Replay& replay);

}  // namespace ouro
