// A network, as the search sees it.
#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <limits>
#include <string>
#include <vector>

#include "smooth.h"

// Compiles a function once for each vector width, where the loader can choose between them.
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
#define SEARCH_VECTORISED \
  __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define SEARCH_VECTORISED
#endif

namespace search {

using Numbers = std::vector<double>;
using Floats = std::vector<float>;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kMinusInfinity = -kInfinity;
constexpr std::size_t kPad = 16;  // Rows of float32 weights are whole multiples of this.

inline std::size_t padded(std::size_t count) { return (count + kPad - 1) / kPad * kPad; }

using Clock = std::chrono::steady_clock;

inline Clock::time_point after(double seconds) {
  const std::chrono::duration<double> span(std::clamp(seconds, 0.0, 1e8));
  return Clock::now() + std::chrono::duration_cast<Clock::duration>(span);
}

// act(z) is z, or leak * z below 0, and then held between `floor` and `ceiling`; or `smooth`.
struct Activation {
  double leak = 1;
  double floor = -kInfinity;
  double ceiling = kInfinity;
  Smooth smooth{};

  bool curves() const { return smooth.scale != 0; }
  bool clips() const { return floor > -kInfinity; }
  double operator()(double z) const {
    return curves() ? smooth(z) : std::clamp(z < 0 ? leak * z : z, floor, ceiling);
  }
  double slope_at(double z) const {
    if (curves()) return smooth.slope_at(z);
    return z < floor || z > ceiling ? 0 : (z < 0 ? leak : 1);
  }

  // What is computed of z is at most this for a `sign` of 1, and at least this for -1.
  double end(double z, double sign) const {
    if (!curves()) return (*this)(z);
    return std::clamp(smooth(z) + sign * (smooth.error + 0x1p-40), floor, ceiling);
  }

  // Whether a bend is strictly inside the range.
  bool bends(double low, double high) const {
    if (curves()) return true;
    if (!clips()) return leak < 1 && low < 0 && high > 0;
    return high > floor && low < ceiling && (low < floor || high > ceiling);
  }

  // The slope where there is no bend inside.
  double steady_slope(double low, double high) const {
    if (!clips()) return low >= 0 ? 1 : leak;
    return high <= floor || low >= ceiling ? 0 : 1;
  }

  double first_bend(double low) const { return !clips() ? 0 : (low < floor ? floor : ceiling); }

  // The least of c act(z) - m z over a range.
  double least(double low, double high, double c, double m) const {
    if (curves()) return smooth.least(low, high, c, m);
    double found = std::min(c * (*this)(low)-m * low, c * (*this)(high)-m * high);
    for (const double bend : {clips() ? floor : 0, clips() ? ceiling : 0}) {
      if (low < bend && bend < high) found = std::min(found, (c - m) * bend);
    }
    return found;
  }
};

struct Layer {
  std::size_t inputs = 0;
  std::size_t outputs = 0;
  std::size_t first = 0;  // The number of its first neuron.
  Activation activation;
  Numbers weight;      // [outputs][inputs]
  Numbers transposed;  // [inputs][outputs]
  Floats narrow;       // [outputs][padded(inputs)], for work that need not be exact.
  Numbers bias;
  Numbers flush;  // What flushed subnormals can do to each sum.
  double relative_rounding = 0;
  Numbers deviation;      // Of the imported file: a share and an amount for each sum; or empty.
  double dropped = 0;     // What an integer layer's shift can take from a sum.
  double most = 0x1p127;  // Sums of this size count as overflow.
};

// An integer network sees (round(x 2^bits) - centre) >> shift of an input x.
struct Grid {
  int bits;
  int shift;
  double centre;

  double step() const { return std::ldexp(1.0, shift - bits); }
  double seen(double x) const;  // In the user's units; NaN if x is too large.
};

struct Network {
  std::vector<Layer> layers;
  Floats centre;
  bool rounds = false;         // In float32, and not over the reals.
  Clock::time_point deadline;  // After it, long computations end early and prove nothing.
  std::vector<Grid> grids;     // For each input of an integer network.
  double grain = 0;            // Its slopes, for each step of an input, are multiples of this.

  bool out_of_time() const { return Clock::now() > deadline; }

  void add_layer(Numbers weight, Numbers bias, const std::string& activation,
                 const Numbers& parameters);

  // What the first layer can see of a box in the user's units.
  void centre_box(const double* low, const double* high, double* new_low, double* new_high) const;

  std::size_t inputs() const { return centre.size(); }
  std::size_t outputs() const { return layers.back().outputs; }
  std::size_t neurons() const { return layers.back().first + outputs(); }
  std::size_t layer_of(std::size_t neuron) const;
};

}  // namespace search
