// What all parts of the search use.
#pragma once

#include <cstddef>
#include <limits>
#include <vector>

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

struct Range {
  double low, high;
};

}  // namespace search
