// One stage of an index: a piecewise linear function from a key to a position in a sorted array.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace ouro::index {

using Key = std::uint64_t;
constexpr Key kLastKey = UINT64_MAX;

constexpr std::uint32_t kShiftBits = 6;
constexpr std::uint32_t kMaxSlope = (1U << (32 - kShiftBits)) - 1;

struct Segment {
  std::int32_t top;    // The prediction at its last key.
  std::uint32_t form;  // slope << kShiftBits | shift

  std::uint32_t shift() const { return form & 63; }

  // The checker and every kernel call this. Where `before_last << shift` loses no bit, the result
  // never rises as `before_last` does.
  [[gnu::always_inline]] std::int64_t predict(Key before_last) const {
    __extension__ using Wide = unsigned __int128;
    const Wide product = Wide{before_last << (form & 63)} * (form >> kShiftBits);
    return top - static_cast<std::int64_t>(product >> 64);
  }
};

// Segment k has the keys after last[k - 1], up to last[k].
struct Stage {
  std::vector<Key> last;
  std::vector<Segment> segments;
  std::size_t epsilon = 0;
};

}  // namespace ouro::index
