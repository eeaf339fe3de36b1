// One stage of an index: a piecewise linear function from a key to a position in a sorted array.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace ouro::index {

using Key = std::uint64_t;
constexpr Key kLastKey = UINT64_MAX;

constexpr std::size_t kMaxEpsilon = std::size_t{1} << 20;
constexpr std::size_t kMaxKeys = 2'000'000'000;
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

// The texts of one node agree in their first bytes. Its segments are a stage over their next
// chunks. Where many of them have one chunk, a segment has that chunk alone, and leads to a node of
// theirs. Nodes are in the order of those segments, after the root. The stages lie one after
// another.
struct Nodes {
  std::vector<std::uint32_t> segment;  // That leads to it. Its `top` is the node's first key.
  std::vector<std::uint32_t> count;    // Of its keys.
  std::vector<std::uint32_t> skip;     // How many more bytes they all share, before the next chunk.
  std::vector<std::uint8_t> skipped;   // Those bytes, node after node.
};

}  // namespace ouro::index
