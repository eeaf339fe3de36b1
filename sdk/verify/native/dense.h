// A node, as the search sees it: dense, sparse, a product or a maximum.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "activation.h"
#include "numbers.h"

namespace search {

using Rows = std::vector<std::size_t>;
using Spans = std::vector<std::pair<std::size_t, std::size_t>>;  // Of values: (first, count).

using Columns = std::vector<std::uint32_t>;

// With `columns`, each sum reads the values in its own row of those; and with no weights, it is the
// product of two. Whoever bounds a product gives it weights that fit the region.
struct Layer {
  Layer(Numbers weights, Numbers biases, Activation curve, Spans spans, Columns picks,
        bool in_float32);

  bool is_dense() const { return columns.empty(); }
  bool is_product() const { return weight.empty(); }
  bool has_planes() const { return is_product() || is_twin; }

  // From an entry for each value of the network to one for each that it reads; and back, by adding.
  template <class Number>
  void gather(const Number* __restrict values, Number* __restrict read) const {
    for (const auto& [start, count] : sources) {
      for (std::size_t n = 0; n < count; ++n) read[n] = values[start + n];
      read += count;
    }
  }
  template <class Number>
  void scatter(const Number* __restrict read, Number* __restrict values) const {
    for (const auto& [start, count] : sources) {
      for (std::size_t n = 0; n < count; ++n) values[start + n] += read[n];
      read += count;
    }
  }

  // Calls `take(value, weight)` for each term of sum j. Not for a node that has planes.
  template <class Take>
  void each_term(std::size_t j, const Take& take) const {
    const double* own = &weight[j * inputs];
    for (std::size_t i = 0; !is_dense() && i < inputs; ++i) take(columns[j * inputs + i], own[i]);
    for (const auto& [start, count] : sources) {
      for (std::size_t value = start; value < start + count; ++value) take(value, *own++);
    }
  }

  std::size_t outputs;
  std::size_t inputs;     // Of each sum.
  std::size_t first = 0;  // The number of its first neuron.
  Activation activation;
  // A maximum, or its smooth kind, is the sum of the last two of its three columns.
  bool is_max = false, is_log_sum = false;
  // The two nodes of a joint graph that bound pairs of neurons, whose curve is `theirs`.
  bool is_polyline = false, is_apart = false, is_twin = false;
  Activation theirs;
  Numbers scales;
  bool rounds;   // Whether its sums are in float32.
  Rows origins;  // What it reads from: 0 for the inputs, and otherwise 1 more than a node.
  Spans sources;
  Columns columns;     // [outputs][inputs]
  Numbers weight;      // [outputs][inputs]
  Numbers transposed;  // [inputs][outputs], if it is dense.
  Floats narrow;       // For work that need not be exact. Dense rows are padded.
  Numbers bias;
  Numbers flush;  // What flushed subnormals can do to each sum.
  double relative_rounding = 0;
  Numbers deviation;      // Of the imported file: a share and an amount for each sum; or empty.
  double dropped = 0;     // What an integer layer's shift can take from a sum.
  double most = 0x1p127;  // Sums of this size count as overflow.
};

// These two are in float32, for work that need not be exact. `values` has an entry for each value
// of the network, and `room` is for their own use. A product takes its weights from `planes`.

// Adds the sum over `rows` of multiples[j] * weights[j] to `values`.
void pass_back(const Layer& layer, const Rows& rows, const float* multiples, const Floats& planes,
               float* room, float* values);

// sums[j] = weights[j] . values + bias[j], for j in `rows`.
void pass_forward(const Layer& layer, const Rows& rows, const float* values, const Floats& planes,
                  const float* bias, float* room, float* sums);

}  // namespace search
