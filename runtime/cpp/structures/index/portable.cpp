// The kernel for any CPU.
#include "lookup.h"

namespace ouro::index {
namespace {

struct Portable {
  // Four-way steps: three comparisons run side by side.
  template <std::int64_t N>
  OURO_HOT static std::int64_t below(const Key* keys, Query key) {
    if constexpr (N <= 4) {
      std::int64_t count = 0;
      for (std::int64_t i = 0; i < N; ++i) count += key.is_above(keys + i);
      return count;
    } else {
      constexpr std::int64_t kPart = N / 4;
      const auto passes = [&](std::int64_t part) { return key.is_above(keys + part * kPart - 1); };
      const std::int64_t first = kPart * (passes(1) + passes(2) + passes(3));
      return first + below<kPart>(keys + first, key);
    }
  }

  static std::size_t in_leaf(const Key* keys, std::size_t count, Key key) noexcept {
    return by_halving(keys, count, key);
  }
};

}  // namespace

Kernel portable_kernel(std::size_t width, ouro_key_type type) {
  return kernel<Portable>(width, type);
}

}  // namespace ouro::index
