// Bounds on everything that a network computes over one region.
//
// A neuron has a sum z, with a rounding error e in it (node.h), and a value act(z). Every bound
// here holds for every e with |e| <= `rounding`, so it holds for any order of summation, and for e
// = 0. In an integer network, e is what a shift drops. Likewise a bound holds for every error of a
// curve, up to its own, that keeps the value within its limits.
//
// The values h that a node reads are the computed outputs of earlier nodes. So by induction over
// the nodes, the real run is one of the cases that the bounds cover. A box is rejected where the
// summed sizes of a sum's terms may reach 2^127, where a divisor or the argument of a logarithm may
// be within 2^-120 of 0, or where that of a root may be negative. In integers, it is rejected where
// an input may pass 2^51, those sizes may reach 2^62, or an output 2^24 steps.
//
// Converting an input and subtracting the centre need no term: rounding keeps order, so both are
// applied to the ends of the box. A node that reads nothing that varies on the box is bounded once,
// and lines stop at its range.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "bundle/bundle.h"
#include "check/box.h"
#include "check/node.h"
#include "check/work.h"
#include "check/workspace.h"
#include "network.h"

namespace ouro {

[[noreturn]] inline void may_overflow(const std::string& where) {
  throw Error(OURO_ERROR_PROOF, "overflow cannot be excluded in " + where);
}

struct Neuron {
  Interval sum;           // z. If low > high the region is empty, and anything holds on it.
  Interval value;         // act(z)
  double size = 0;        // At least the sum of |w| |h|, |b|, |e| and `offset`, and so above |z|.
  double value_size = 0;  // At least |act(z)|.
  double rounding = 0;    // At least |e|.
  bool is_fixed = false;  // For a node's first neuron: whether the node was, when it was bounded.
};

// Of all neurons, node after node; or empty if nothing is known yet.
using Knowledge = std::vector<Neuron>;

// A linear bound has c act(z) >= m z + a constant, for any m. It takes m = c slope + multiplier,
// with the curve's own slope and no multiplier, unless a hint gives one of them.
struct Hint {
  std::size_t neuron;
  bool is_slope;
  double number;
};
using Hints = std::vector<Hint>;

// At each centred input x of the region, slopes . x + constant is at most what was bounded, but for
// the checker's own rounding, which is a share of `size`.
struct Line {
  std::vector<double> slopes;
  double constant = 0;
  double size = 0;

  double least(const std::vector<Interval>& inputs, double slack) const;  // Rigorous; or NaN.
};

class Bounds {
 public:
  Bounds(const Bundle& bundle, Work& work);

  // For a graph whose inputs are real numbers. Both must outlive it.
  Bounds(const Network& graph, std::vector<std::unique_ptr<Node>> nodes, Work& work);

  // Bounds every node over `box`, afresh. Throws unless overflow is excluded there.
  void enter(const Box& box);

  // These two keep what is known, so `box` must lie inside the region. `move_to` computes nothing.
  void refresh(const Box& box);
  void move_to(const Box& box);

  // From here on, the region is only where this neuron's sum is in `range`.
  void restrict_sum(std::size_t neuron, const Interval& range);

  // Improves one end of a sum's range by a linear bound. `sign` is 1 for the low end, or -1.
  void tighten(std::size_t neuron, double sign, const Hints& hints);

  // A line under the sum of coefficient * output.
  Line line_under(const std::vector<double>& coefficients, const Hints& hints);

  // Each is true only if the region is empty.
  bool region_is_empty() const;
  bool show_empty_region(const Hints& hints);

  std::vector<Interval> centred(const Box& box) const;
  const std::vector<Interval>& centred_inputs() const { return inputs_; }
  std::size_t node_count() const { return nodes_.size(); }
  const Node& node(std::size_t k) const { return *nodes_[k]; }
  const Wiring& wiring() const { return wiring_; }
  const std::optional<Integers>& integers() const { return integers_; }
  double slack() const { return slack_; }  // The share of a size that pays for our own rounding.
  // Of a loop over all values. In a chain, the weights that read them have paid for it.
  std::size_t wiring_cost() const { return wiring_cost_; }
  std::size_t cost_of_cut(std::size_t neuron) const {
    return 2 * node(node_of(neuron)).curve().cost;
  }
  std::size_t neuron_count() const { return first_neuron(nodes_.size()); }
  const Neuron* neurons(std::size_t k) const { return &known_[first_neuron(k)]; }
  std::size_t output_count() const { return network_.outputs(); }
  const Neuron* outputs() const { return neurons(nodes_.size() - 1); }
  Knowledge& knowledge() { return known_; }

 private:
  Bounds(const Network& network, Arithmetic arithmetic, const std::optional<Integers>& integers,
         std::vector<std::unique_ptr<Node>> nodes, Work& work);

  std::size_t first_neuron(std::size_t k) const { return wiring_.first(k) - wiring_.first(0); }
  std::size_t node_of(std::size_t neuron) const {
    return wiring_.origin(wiring_.first(0) + neuron) - 1;
  }
  const Interval& range_of(std::size_t value) const {
    return value < inputs_.size() ? inputs_[value] : known_[value - inputs_.size()].value;
  }
  const std::vector<Interval>& read_by(std::size_t k);
  void find_fixed_nodes();
  void bound_by_intervals(std::size_t k, bool inherit);
  void note_columns(std::size_t k);
  std::size_t cost_of_group(std::size_t k) const;
  void bound_by_lines(std::size_t k, const std::vector<std::size_t>& sums);
  void bound_factors(std::size_t k);
  void bound_values(std::size_t k);
  template <class Vectors>
  void bound_group(std::size_t k, const std::size_t* group, std::size_t count);
  Line substitute(std::size_t k, const std::vector<double>& row, bool on_values,
                  const Hints& hints);

  const Network& network_;
  Arithmetic arithmetic_;
  const std::optional<Integers>& integers_;
  Work& work_;
  Wiring wiring_;
  double slack_;
  std::size_t wiring_cost_;
  std::vector<std::unique_ptr<Node>> nodes_;
  bool folds_ = false;  // Only a graph with more than dense nodes does.
  // For each node, whether its values are as good as constant on the box. Lines stop at those. It
  // only saves time: the bounds are sound whatever it says.
  std::vector<bool> fixed_;
  std::vector<bool> feeds_;  // For each origin, whether a node that is not fixed reads it.
  std::vector<Interval> inputs_;
  Knowledge known_;
  Workspace space_;
};

}  // namespace ouro
