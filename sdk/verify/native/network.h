// A network, as the search sees it. Its values are numbered: the inputs, and then the neurons.
#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <string>
#include <vector>

#include "dense.h"

namespace search {

constexpr double kLeastSlack = 0x1p-36;  // The checker's.

using Clock = std::chrono::steady_clock;

inline Clock::time_point after(double seconds) {
  const std::chrono::duration<double> span(std::clamp(seconds, 0.0, 1e8));
  return Clock::now() + std::chrono::duration_cast<Clock::duration>(span);
}

// An integer network sees (round(x 2^bits) - centre) >> shift of an input x.
struct Grid {
  int bits;
  int shift;
  double centre;

  double step() const { return std::ldexp(1.0, shift - bits); }
  double seen(double x) const;  // In the user's units; NaN if x is too large.
};

// Without `rounds`, the computed curve is the true one.
Activation activation_of(const std::string& name, const Numbers& parameters, bool rounds);

struct Network {
  std::vector<Layer> nodes;
  Floats centre;
  bool rounds = false;         // In float32, and not over the reals.
  Clock::time_point deadline;  // After it, long computations end early and prove nothing.
  std::vector<Grid> grids;     // For each input of an integer network.
  double slope_unit = 0;       // Its slopes, for each step of an input, are multiples of this.
  // In a joint graph: an input that is above its top is missing, and the graph gets its stand-in.
  Numbers tops{}, stand_ins{};
  Rows readers{};                    // For each value, how many neurons read it.
  double range_slack = kLeastSlack;  // What the checker gives away in a linear bound on this graph.
  Rows node_of_neuron{};
  bool folds = false;  // Whether it has more than dense nodes, so that some may count as fixed.

  // A claim must hold with this much to spare, so that the checker accepts it.
  double slack() const { return 4 * range_slack; }
  bool has_gap(std::size_t input, double low, double high) const {
    return !tops.empty() && low <= tops[input] && tops[input] < high;
  }
  bool out_of_time() const { return Clock::now() > deadline; }

  // With neither `sources` nor `columns`, it reads the node before it.
  Layer& add_node(Numbers weight, Numbers bias, const std::string& op, Activation activation,
                  Spans sources, Columns columns, bool in_float32);

  // What the first layer can see of a box in the user's units.
  void centre_box(const double* low, const double* high, double* new_low, double* new_high) const;

  std::size_t inputs() const { return centre.size(); }
  std::size_t outputs() const { return nodes.back().outputs; }
  std::size_t neurons() const { return nodes.back().first + outputs(); }
  std::size_t values() const { return inputs() + neurons(); }
  std::size_t widest() const;  // Of the input, and of what any node reads or gives.
  std::size_t node_of(std::size_t neuron) const { return node_of_neuron[neuron]; }
};

}  // namespace search
