// The arithmetic of a back end, without the guard and the comparison around it.
#pragma once

#include <algorithm>
#include <cstddef>

#include "network.h"

namespace ouro {

// Threads may share one.
class Executor {
 public:
  virtual ~Executor() = default;

  // Powers of two. A batch above `rows_to_probe` brings no other code into play.
  virtual std::size_t max_rows() const noexcept = 0;
  virtual std::size_t rows_to_probe() const noexcept { return max_rows(); }

  // Runs 1 to max_rows() rows that the guard has admitted. It may overwrite `in`. Throws Error.
  //
  // A vendor picks its kernel by the size of the batch, and the probes try the powers of two. An
  // executor whose arithmetic may depend on the size runs no other: both arrays have room for
  // padded_rows(rows) rows.
  virtual void run(float* in, std::size_t rows, float* out) const = 0;
};

inline std::size_t padded_rows(std::size_t rows) {
  std::size_t padded = 1;
  while (padded < rows) padded *= 2;
  return padded;
}

// Of the input and every layer.
inline std::size_t widest(const Network& network) {
  std::size_t width = network.inputs();
  for (const Layer& layer : network.nodes) width = std::max(width, layer.outputs);
  return width;
}

// The largest power of two, up to `most`, for which rows of this width take at most 16 MiB.
inline std::size_t rows_that_fit(std::size_t width, std::size_t most) {
  while (most > 1 && most * width > std::size_t{1} << 22U) most /= 2;
  return most;
}

}  // namespace ouro
