// The proofs of all specs, one after another: the format of the tensors `proof.*`. Nothing in them
// is trusted.
//
// A tree is its steps in preorder, each followed by its operands. A step takes its cuts and hints
// from the other two lists, in turn. Neurons are numbered from 0, node after node. In integer
// arithmetic a neuron's sum is that after its shift, and an output's is in the user's units. The
// clauses of a spec are those of `then`, and then for each output outside `class_in`, "some listed
// output is above this one".
#pragma once

#include <cstdint>
#include <vector>

namespace ouro {

struct Certificate {
  // ---- Methods: one for each spec ----

  // A tree for each box.
  static constexpr std::uint8_t kByTree = 0;
  // Monotonicity by the signs of the weights, which needs no more.
  static constexpr std::uint8_t kBySigns = 1;
  // Reachability: one tree over the domain for all boxes, of splits and kLeaf, with no multipliers.
  static constexpr std::uint8_t kBySharedTree = 2;
  // Reachability of a binary network: for each box, a tree of splits and kLeaf. A leaf's operands
  // are a count and up to 12 neurons of the first layer. Their signs make cases, counted up from -1
  // with the first neuron fastest; 0 is a case only if a sign can be 0. Each case has a count and
  // that many open neurons. Its hints are, for each clause: a multiplier for each alternative, if
  // there are several; one for a ball; one for each input and open neuron; and four for each open
  // neuron, for the products in check/binary/multipliers.cpp.
  static constexpr std::uint8_t kByMultipliers = 3;
  // Any spec. Each box has a count of pairs, and for each pair the operands b and a and a hint, its
  // scale (check/twins.h). The second run's neurons are numbered after the first's. Then comes a
  // reachability tree, with no kFeatures, about the graph of check/joint.h: it splits the inputs
  // and then the moves, and names that graph's neurons. Each clause ends with an alternative for
  // each assumption: the spec's, and then the domain's.
  static constexpr std::uint8_t kByJointGraph = 4;
  // As kBySigns, with a tree of splits and leaves for each box, to show that neurons are constant.
  static constexpr std::uint8_t kBySignsOnTree = 5;
  // As kByTree, for a probability: a skipped leaf fails only in part (check/tails.cpp).
  static constexpr std::uint8_t kByTails = 6;
  // A loop (check/loops/stages.cpp):
  // 1. For each end of each state, a limit: the operand 0, or an operand e and a whole cut, which
  //    is multiplied by 10^(e - 100).
  // 2. Stages. Each has its number of steps, and then 0 if it is the last, 1 if a new set follows,
  //    or 2 if it ends in its own.
  // 3. For a new set: cuts for its axes and their inverse; a count of faces, and cuts for each
  //    one's row and end; cuts for its box; and a tree of splits, kLeaf for a cell, and
  //    kSkippedLeaf.
  // 4. For each cell of the stage's first set, a tree of splits. Each leaf has two hints for each
  //    axis, the box in which it ends, and then a tree about the graph of check/loops/unrolled.h.
  static constexpr std::uint8_t kByStages = 7;

  // ---- Steps ----
  //
  // A step of 0 or more splits that input at the next cut, in the user's units, and two subtrees
  // follow (Proof::split). Along the named inputs of a monotonicity spec, no input is whole.

  // Bound the box and confirm each open clause. One with several alternatives takes a multiplier
  // for each.
  static constexpr std::int32_t kLeaf = -1;
  // A leaf that a probability gives up.
  static constexpr std::int32_t kSkippedLeaf = -2;

  // The next eight are for reachability. Where a linear bound has c times a neuron's value, it goes
  // on with c * slope + multiplier times its sum. *Hints* are a count and that many operands, each
  // with a number: -1 - n for the slope of neuron n, and n for its multiplier. With no hint the
  // multiplier is 0. The slope over a ReLU is then that of its chord, and the slope under it is
  // 0.5 + 8 (high / (high - low) - 0.5), held to [0, 1]; check/curves/ has the other activations.
  // An *end* is an operand: twice a neuron, plus 1 for the high end of its range.

  // Bound every neuron over the box, keeping what is known from above.
  static constexpr std::int32_t kRefresh = -3;
  // An end, and hints: tighten that end.
  static constexpr std::int32_t kTighten = -4;
  // A clause: the next subtree proves it, and the steps after that prove the rest.
  static constexpr std::int32_t kCase = -5;
  // A neuron: split its sum at the next cut. Two subtrees follow.
  static constexpr std::int32_t kSplitNeuron = -6;
  // Hints for each open clause: as kLeaf, with the bounds that are known.
  static constexpr std::int32_t kHintedLeaf = -7;
  // The next subtree is over a box of features that covers this box of inputs. Its splits name
  // features, which are whole.
  static constexpr std::int32_t kFeatures = -8;
  // An end: cut it off at the next cut. The next subtree is for the part beyond the cut, and the
  // steps after it are for the rest.
  static constexpr std::int32_t kCutOff = -9;
  // Hints: the region is empty, since a bound on the sum of no outputs is above 0.
  static constexpr std::int32_t kEmptyLeaf = -10;

  // By kByTree, a box of a monotonicity or sensitivity spec may start with this. Its tree then
  // bounds only the rounding term, and slope trees follow. If some input moves both ways, there is
  // one. Otherwise there is one for each moving input, in order; or with an encoder, for each of
  // its features and each way that this can move, a rise first. A slope tree starts with every
  // neuron bounded over what the network sees of the box. It takes:
  //
  //   splits, kRefresh, kSplitNeuron   A split names a feature, and no input is whole.
  //   kLeaf                            Bound the rate by exact intervals, or the region is empty.
  //   kTighten, an end, words          Move that end to the next cut. A bound with these hints
  //                                    shows that nothing is beyond it.
  //   kHintedLeaf, a node, words       Bound the rate with these hints, and squares for that node.
  //
  // *Words* are a count and that many operands. From the top, each has 14 bits for a neuron, 2 for
  // a kind, and the upper 16 bits of a float32. For kTighten, kind 0 is a multiplier and 1 a slope.
  // For kHintedLeaf, the kinds are m, n, the weight of a square, and its centre
  // (check/hinted_slopes.cpp). With no hint, m and n are c and a times the neuron's least gate, and
  // the others are 0.
  static constexpr std::int32_t kSlopeTrees = -16;
  // In a slope tree, an input: two subtrees follow, for the two ends of its move.
  static constexpr std::int32_t kSplitMove = -17;
  // In place of kSlopeTrees: along a line, rises offset falls.
  static constexpr std::int32_t kCountRises = -18;

  std::vector<std::uint8_t> methods;
  std::vector<std::int32_t> nodes;  // Steps and operands.
  std::vector<double> cuts;
  std::vector<float> hints;
};

}  // namespace ouro
