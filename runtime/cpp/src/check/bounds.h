// Bounds on everything that a network computes over one region. docs/guarantee.md has the argument.
//
// A layer takes the values h of the one before it to sums z = W h + b + e, and then to values
// act(z). The unknown e is its rounding error. Every bound here holds for every e with
// |e| <= `rounding`, so it holds for any order of summation, and for e = 0. In an integer network,
// e is what a shift drops. Likewise a bound holds for every error of a sigmoid or tanh, up to its
// own, that keeps the value within its limits.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "bundle/bundle.h"
#include "check/box.h"
#include "check/shape.h"
#include "check/work.h"
#include "network.h"

namespace ouro {

// The checker's own sums are doubles, rounded to nearest. None has more than 2^13 terms in a chain,
// so each is off by less than 2^-39 of the summed sizes of its terms. It gives away 2^-36 of that
// size, and kUnderflow for results too small for a normal double, which may be flushed: fewer than
// 2^32 of them, each off by 2^-1022 and then multiplied by a number below 2^129.
constexpr double kSlack = 0x1p-36;
constexpr double kUnderflow = 0x1p-800;

constexpr double kMaxSize = 0x1p127;  // Half of where float32 overflows.

// Flushing a subnormal moves it by less than 2^-126. That can happen to a value h (in the first
// layer, also on the way through centring), a weight, a bias, each product and each partial sum.
constexpr double kFlush = 0x1p-120;

// Whatever the order, each of the n + 1 terms of a float32 sum passes through at most n + 1
// roundings, each by a factor within 1 +- u, where u = 2^-24. So the sum is off by at most
// (n + 1) u / (1 - (n + 1) u) of its terms' sizes. Passing n + 2 covers rounding in this formula.
inline double share_lost(std::size_t roundings) {
  const double steps = static_cast<double>(roundings) * 0x1p-24;
  return steps / (1 - steps);
}

// The larger of a neuron's own rounding term and its deviation, so that a proof covers both the run
// and the source. `terms` is the summed size of its terms, and `flushed` what subnormals can add.
inline double with_deviation(double own, const Layer& layer, std::size_t j, double terms,
                             double flushed) {
  if (layer.deviation.empty()) return own;
  const auto [share, amount] = layer.deviation[j];
  return std::max(own, (share * terms + amount) * (1 + kSlack) + flushed);
}

[[noreturn]] inline void may_overflow(const std::string& where) {
  throw Error(OURO_ERROR_PROOF, "overflow cannot be excluded in " + where);
}

struct Neuron {
  Interval sum;     // z. If low > high the region is empty, and anything holds on it.
  Interval value;   // act(z)
  double size = 0;  // At least the sum of |w| |h|, |b|, |e| and `offset`: above |z| and |act(z)|.
  double rounding = 0;  // At least |e|.
};

// Of all neurons, layer after layer; or empty if nothing is known yet.
using Knowledge = std::vector<Neuron>;

// For some neurons, an amount to add to the slope that a linear bound takes there.
using Hints = std::vector<std::pair<std::size_t, double>>;

// At each centred input x of the region, slopes . x + constant is at most what was bounded, but for
// the checker's own rounding, which is a share of `size`.
struct Line {
  std::vector<double> slopes;
  double constant = 0;
  double size = 0;

  double least(const std::vector<Interval>& inputs) const;  // Rigorous; or NaN.
};

class Bounds {
 public:
  Bounds(const Bundle& bundle, Work& work);

  // Bounds every layer over `box`, afresh. Throws unless overflow is excluded there.
  void enter(const Box& box);

  // These two keep what is known, so `box` must lie inside the region. `move_to` computes nothing.
  void refresh(const Box& box);
  void move_to(const Box& box) { inputs_ = centred(box); }

  // From here on, the region is only where this neuron's sum is in `range`.
  void restrict_sum(std::size_t neuron, const Interval& range);

  // Improves one end of a sum's range by a linear bound. `sign` is 1 for the low end, or -1.
  void tighten(std::size_t neuron, double sign, const Hints& hints);

  // A line under the sum of coefficient * output.
  Line line_under(const std::vector<double>& coefficients, const Hints& hints);

  bool region_is_empty() const;  // True only if it is.

  std::vector<Interval> centred(const Box& box) const;
  const std::vector<Interval>& centred_inputs() const { return inputs_; }
  const Network& network() const { return network_; }
  Shape shape(std::size_t k) const {
    return {network_.layers[k], arithmetic_ != Arithmetic::kReal};
  }
  const std::optional<Integers>& integers() const { return integers_; }
  std::size_t neuron_count() const { return first_.back(); }
  const Neuron* layer(std::size_t k) const { return &known_[first_[k]]; }
  const Neuron* outputs() const { return layer(network_.layers.size() - 1); }
  Knowledge& knowledge() { return known_; }

 private:
  struct Workspace;

  std::size_t layer_of(std::size_t neuron) const;
  void bound_by_intervals(std::size_t k, bool inherit);
  void bound_by_lines(std::size_t k, Workspace& space);
  template <class Vectors>
  void bound_group(std::size_t k, const std::size_t* group, std::size_t count, Workspace& space);
  Line substitute(std::size_t k, std::vector<double> row, bool on_values, const Hints& hints);

  const Network& network_;
  Arithmetic arithmetic_;
  const std::optional<Integers>& integers_;
  Work& work_;
  std::vector<std::size_t> first_;              // The number of each layer's first neuron.
  std::vector<std::vector<double>> wide_;       // Each layer's weights, as doubles.
  std::vector<std::vector<float>> transposed_;  // And as [inputs][outputs].
  std::vector<std::vector<double>> flushable_;  // For each neuron: inputs + 1 + the sum of |w|.
  std::vector<Interval> inputs_;
  Knowledge known_;
};

inline double largest_size(const Interval& range) {
  return -range.low > range.high ? -range.low : range.high;
}

}  // namespace ouro
