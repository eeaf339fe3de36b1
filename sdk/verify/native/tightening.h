// Tightens the ranges of open neurons. A range that is too wide loosens the lines of its neuron,
// and so the range of every neuron after it. Each end is bounded as a claim is: by an ascent, and
// then by a tree of splits of earlier neurons.
//
// That goes from the first layer to the last, and early layers get the largest trees. Each round
// has four times as many splits, for as long as a trial on the claim shows that a round saves more
// than it costs. With curves other than ReLUs there is one round, with no trees.
#pragma once

#include <cstddef>
#include <vector>

#include "relaxation.h"
#include "splitting.h"
#include "steps.h"
#include "trees.h"

namespace search {

// Some neurons, in order, of which none reads another; and what was found for them.
struct Tightening {
  Rows neurons;
  Steps steps{};
  std::vector<Range> ranges{};
  std::size_t splits = 0;  // That were made.
};

// One thread's tools.
class Tightener {
 public:
  explicit Tightener(const Network& network) : relaxation_(network), splitter_(relaxation_) {}

  void enter(const Numbers& low, const Numbers& high, const Neurons& neurons);

  // The two trees of a neuron have up to twice that many splits together.
  void tighten(Tightening& some, double splits);

 private:
  void tighten_ends(Tightening& some, bool nearer, double splits);
  double write(const Tree& tree, std::size_t twig, const Target& target, std::size_t neuron,
               Steps& steps);

  Relaxation relaxation_;
  Splitter splitter_;
  Line line_;
  Hints hints_;
};

}  // namespace search
