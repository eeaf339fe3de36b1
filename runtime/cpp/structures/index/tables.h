// A checked index as the kernels see it.
#pragma once

#include "ouroboros_index.h"
#include "stage.h"

namespace ouro::index {

constexpr std::size_t kKnotWidth = 16;    // Keys that one step of vector comparisons takes,
constexpr std::size_t kRouterWidth = 16;  // in each of the three searches.
constexpr std::size_t kMostKeyWidth = 64;
constexpr std::size_t kGroup = 32;  // Queries that take each step together, to overlap their loads.

// A sorted array, and how much of it around a prediction must be searched.
struct Searched {
  const Key* keys;     // The bits of the host's own type.
  std::int64_t count;  // With any padding, which is below no key.
  std::int64_t epsilon;
  std::int64_t width;  // At most `count`. At least 2 * epsilon unless it is `count`.
};

struct Tables {
  Searched knots;  // The first stage's last keys, searched whole.
  const Segment* router;
  Searched ends;  // The second stage's last keys.
  const Segment* segments;
  Searched keys;
};

constexpr std::size_t kLeafKeys = 64;  // The most in a leaf of the map.

// These take keys as keys.h gives them.
struct Kernel {
  std::int64_t (*predict)(const Tables&, Key) noexcept;
  std::size_t (*one)(const Tables&, Key) noexcept;
  std::size_t (*one_far)(const Tables&, Key) noexcept;
  void (*many)(const Tables&, const Key*, std::size_t, std::size_t*) noexcept;
  std::size_t (*in_leaf)(const Key*, std::size_t count, Key) noexcept;  // The number below it.
};

// For `width` keys in the last step: 16, 32 or kMostKeyWidth.
Kernel portable_kernel(std::size_t width, ouro_key_type type);
Kernel avx2_kernel(std::size_t width, ouro_key_type type);
Kernel avx512_kernel(std::size_t width, ouro_key_type type);

}  // namespace ouro::index
