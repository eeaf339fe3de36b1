// The kernel for any CPU.
#include "lookup.h"

namespace ouro::index {
namespace {

struct Portable {
  // Four-way steps: three comparisons run side by side.
  template <std::int64_t N>
  OURO_HOT static std::int64_t below(const Key* keys, Key key) {
    if constexpr (N <= 4) {
      std::int64_t count = 0;
      for (std::int64_t i = 0; i < N; ++i) count += keys[i] < key;
      return count;
    } else {
      constexpr std::int64_t kPart = N / 4;
      const std::int64_t first = kPart * ((keys[kPart - 1] < key) + (keys[2 * kPart - 1] < key) +
                                          (keys[3 * kPart - 1] < key));
      return first + below<kPart>(keys + first, key);
    }
  }
};

}  // namespace

Kernel portable_kernel(std::size_t width) { return kernel<Portable>(width); }

}  // namespace ouro::index
