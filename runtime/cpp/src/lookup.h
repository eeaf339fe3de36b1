// An encoder's table, laid out for inference. It gives what Table::place and Table::feature give.
//
// A binary search among the knots would take longer than all else that an input costs. So a value
// first picks a bucket, by the leading bits of its distance from a point below the first knot. The
// nearer that point, the more the buckets crowd towards it, as the knots of a skewed column do. No
// step of this reverses an order, so only the knots in the value's own bucket are left to compare.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <vector>

#include "encoder.h"

namespace ouro {

class Lookup {
 public:
  explicit Lookup(const Table& table);

  // The last knot at or below `x`, which lies between the outer knots.
  std::size_t knot_of(double x) const noexcept {
    std::size_t knot = before_[bucket_of(x)];
    for (std::size_t step = first_step_; step > 0; step /= 2) knot = advanced(knot, step, x);
    return knot;
  }

  // NaN becomes the first knot.
  double held(double x) const noexcept { return std::min(last_, std::max(first_, x)); }

  // These write the features, and return their end. `x` is finite, and no subnormal double.
  template <class Feature>
  Feature* write(double x, Feature* to) const noexcept {
    x = held(x);
    const std::size_t knot = knot_of(x);
    return write(knot, fraction_from(knot, x), to);
  }
  template <class Feature>
  Feature* write_missing(Feature* to) const noexcept {
    return write(missing_, 0, to);
  }
  // At a fraction of 2^24, this gives the values at the next knot, as Table::feature does.
  template <class Feature>
  Feature* write(std::size_t knot, std::int64_t fraction, Feature* to) const noexcept {
    const Piece* piece = pieces_.data() + knot * features_;
    Feature* const end = to + features_;
    do {
      *to = static_cast<Feature>(piece->at(fraction));
      ++piece;
    } while (++to != end);
    return end;
  }

  // The same for up to kColumn values, of which NaN is a missing one. The features of each start
  // `stride` after those of the one before.
  static constexpr std::size_t kColumn = 48;
  void write_column(const double* x, std::size_t count, float* to,
                    std::size_t stride) const noexcept;

  std::size_t features() const noexcept { return features_; }

 private:
  struct Knot {
    double at, rate;
  };
  struct Piece {
    std::int32_t value, rise;  // Of a feature: at a knot, and from there to the next.

    std::int64_t at(std::int64_t fraction) const {
      return value + (rise * fraction >> kFractionBits);
    }
  };

  // Positive doubles are in the order of their bits.
  std::uint64_t bits_of(double x) const noexcept {
    const double distance = (x - first_) + offset_;
    std::uint64_t bits = 0;
    std::memcpy(&bits, &distance, sizeof bits);
    return bits;
  }
  std::size_t bucket_of(double x) const noexcept {
    return static_cast<std::size_t>((bits_of(x) - first_bits_) >> shift_);
  }

  std::size_t advanced(std::size_t knot, std::size_t step, double x) const noexcept {
    return knot + (step & -static_cast<std::size_t>(knots_[knot + step].at <= x));  // No branch.
  }
  std::int64_t fraction_from(std::size_t knot, double x) const noexcept {
    return static_cast<std::int64_t>((x - knots_[knot].at) * knots_[knot].rate);
  }

  // Returns the most knots in one bucket, the first knot apart.
  std::size_t use_offset(double offset, const std::vector<double>& knots);

  double first_, last_, offset_ = 0;
  std::uint64_t first_bits_ = 0;
  unsigned shift_ = 0;
  std::size_t first_step_ = 0;  // Of the binary search within a bucket.
  std::size_t features_, missing_;
  std::vector<std::uint16_t> before_;  // For each bucket: the last knot in an earlier one, or 0.
  std::vector<Knot> knots_;            // And then infinite ones, as far as a search may look.
  std::vector<Piece> pieces_;          // [knots + 1][features]
};

}  // namespace ouro
