// A dense node, as the search sees it.
#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "activation.h"
#include "numbers.h"

namespace search {

using Rows = std::vector<std::size_t>;
using Spans = std::vector<std::pair<std::size_t, std::size_t>>;  // Of values: (first, count).

struct Layer {
  Layer(Numbers weights, Numbers biases, Activation curve, Spans spans, bool rounds);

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

  std::size_t outputs;
  std::size_t inputs;
  std::size_t first = 0;  // The number of its first neuron.
  Activation activation;
  Spans sources;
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

// These two are in float32, for work that need not be exact. Vectors are padded with zeros.
// earlier = the sum over `rows` of multiples[j] * weights[j].
void pass_back(const Layer& layer, const Rows& rows, const float* multiples, float* earlier);

// sums[j] = weights[j] . values + bias[j], for j in `rows`.
void pass_forward(const Layer& layer, const Rows& rows, const float* values, float* sums);

}  // namespace search
