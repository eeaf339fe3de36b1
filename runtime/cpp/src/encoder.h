// What turns the user's values into a network's inputs. The checker and inference share this code.
//
// Each input has a table. A value has a place among the table's knots: the number of a knot, and 24
// bits of the way to the next. A place gives features, which are whole numbers and exact in
// float32. Between two knots, a feature moves from its value at one to that at the other.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

#include "ouroboros_int.h"

namespace ouro {

using Place = std::uint64_t;
constexpr int kFractionBits = 24;

// Whole numbers in the order of the doubles, which are three times as quick to search. A subnormal
// counts as 0, as it does to the guard on a CPU that flushes them. No knot lies among those.
inline std::int64_t order_of(double x) {
  std::int64_t bits = 0;
  std::memcpy(&bits, &x, sizeof x);
  const std::int64_t sign = bits >> 63;
  const std::int64_t size =
      std::max((bits & INT64_MAX) - ((std::int64_t{1} << 52) - 1), std::int64_t{0});
  return (size ^ sign) - sign;
}

struct Table {
  std::size_t features = 0;
  std::vector<std::int32_t> values;  // [knots + 1][features]. The last row is for a missing value.
  bool is_double = false;            // If not, a value is rounded to float32 first.
  std::vector<double> knots;         // Increasing.
  std::vector<double> rates;         // 2^24 over the gap to the next knot; 0 for the last.
  std::vector<std::int64_t> keys;    // The knots' order, and then INT64_MAX up to a power of two.
  // In an integer network, values and knots are fixed-point numbers, and these serve instead.
  int bits = 0;
  std::vector<ouro_int_knot> whole_knots;

  Place absent() const { return Place{knots.size()} << kFractionBits; }

  // Of a finite number. This never reverses an order. The subtraction and the product each keep it.
  // And x - knot is at most the gap, so the product is below 2^24 + 1, and never passes the place
  // of the next knot.
  Place place(double x) const {
    x = std::max(knots.front(), x);
    const std::int64_t key = order_of(x);
    const std::int64_t* at = keys.data();
    for (std::size_t half = keys.size() / 2; half > 0; half /= 2) {
      at = at[half] <= key ? at + half : at;
    }
    const auto knot = static_cast<std::size_t>(at - keys.data());
    const auto fraction = static_cast<std::int64_t>((x - knots[knot]) * rates[knot]);
    return (Place{knot} << kFractionBits) + static_cast<Place>(fraction);
  }

  std::int32_t feature(Place at, std::size_t which) const {
    return ouro_int_feature(values.data(), static_cast<std::uint32_t>(features), at,
                            static_cast<std::uint32_t>(which));
  }
};

using Encoder = std::vector<Table>;  // One for each input, or none at all.

}  // namespace ouro
