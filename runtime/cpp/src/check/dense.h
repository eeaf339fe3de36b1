// A dense node, as the checker sees it. It takes the values h that it reads to sums z = W h + b +
// e, and then through its curve. The unknown e is its rounding error.
//
// The passes in bounds.cpp, lines.cpp, slopes.cpp and monotonicity.cpp know only the wiring, and
// leave the weights to this file. Its arrays have an entry for each value read, or for each sum.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "check/curve.h"
#include "network.h"

namespace ouro {

// The checker's own sums are doubles, rounded to nearest. It gives away a share of the summed sizes
// of their terms: this one, or more in a graph (see `slack_for`). And it gives away kUnderflow for
// results too small for a normal double, which may be flushed: fewer than 2^32 of them, each off by
// 2^-1022 and then multiplied by a number below 2^129.
constexpr double kLeastSlack = 0x1p-36;
constexpr double kUnderflow = 0x1p-800;

constexpr double kMaxSize = 0x1p127;  // Half of where float32 overflows.

// Flushing a subnormal moves it by less than 2^-126. That can happen to a value h (an input also on
// the way through centring), a weight, a bias, each product and each partial sum.
constexpr double kFlush = 0x1p-120;

inline double largest_size(const Interval& range) {
  return -range.low > range.high ? -range.low : range.high;
}

// Whatever the order, each of the n + 1 terms of a float32 sum passes through at most n + 1
// roundings, each by a factor within 1 +- u, where u = 2^-24. So the sum is off by at most
// (n + 1) u / (1 - (n + 1) u) of its terms' sizes. Passing n + 2 covers rounding in this formula.
inline double share_lost(std::size_t roundings) {
  const double steps = static_cast<double>(roundings) * 0x1p-24;
  return steps / (1 - steps);
}

// The larger of a neuron's own rounding term and its deviation, so that a proof covers both the run
// and the source. `terms` is the summed size of its terms, and `flushed` what subnormals can add.
inline double with_deviation(double own, const Layer& layer, std::size_t j, double terms,
                             double flushed) {
  if (layer.deviation.empty()) return own;
  const auto [share, amount] = layer.deviation[j];
  return std::max(own, (share * terms + amount) * (1 + kLeastSlack) + flushed);
}

// A sum of products of a weight and an interval. Each end pays for the rounding of its own terms
// only, so an end that is exactly 0 stays within kUnderflow of it.
struct IntervalSum {
  Interval ends, sizes;
  double size = 0;

  void add(double weight, const Interval& term) {
    const double pair[] = {term.low, term.high};  // A branch on the sign would be mispredicted.
    const double low = weight * pair[!(weight > 0)], high = weight * pair[weight > 0];
    add({{low, high}, {std::abs(low), std::abs(high)}, std::max(std::abs(low), std::abs(high))});
  }

  void add(const IntervalSum& more) {
    ends = {ends.low + more.ends.low, ends.high + more.ends.high};
    sizes = {sizes.low + more.sizes.low, sizes.high + more.sizes.high};
    size += more.size;
  }

  Interval range(double slack) const {
    return {ends.low - (slack * sizes.low + kUnderflow),
            ends.high + (slack * sizes.high + kUnderflow)};
  }
};

// Which way a value can move between two runs. Neither bit: it stays as it is.
constexpr unsigned kRises = 1, kFalls = 2;

class Dense {
 public:
  // The layer must outlive it. In integers, a sum loses only what is `dropped` by its shift.
  Dense(const Layer& layer, Arithmetic arithmetic, double dropped = 0);

  const Layer& layer() const { return layer_; }
  const Curve& curve() const { return *curve_; }
  std::size_t cost() const { return layer_.weight.size(); }  // Of one pass, in multiply-adds.

  struct Sum {
    Interval range;   // Holds z, rigorously.
    double rounding;  // At least |e|.
    double size;      // At least the sum of |w| |h|, |b| and |e|. No partial sum is larger.
  };
  void enclose(const std::vector<Interval>& read, std::vector<Sum>& sums) const;

  // From multiples m of the sums to m W. Its cost is that of the rows whose multiple is not 0.
  void pull_back(const double* on_sums, std::vector<double>& on_read) const;

  // The same for several rows of multiples at once, one in each lane. Only `count` sums have any,
  // and only some `columns` matter. It adds m W for a column to its slot of `on_values`. They come
  // in whole blocks, which the last may be repeated to fill.
  struct Column {
    std::uint32_t index, slot;
  };
  static constexpr std::size_t kBlock = 8;  // Sums that stay in registers.
  template <class Vectors>
  void pull_back(const std::size_t* sums, std::size_t count, const typename Vectors::Lanes* on_sums,
                 const std::vector<Column>& columns, typename Vectors::Lanes* on_values) const;

  // The rates W s of the sums, from the rates s of what it reads.
  void push_rates(const std::vector<Interval>& read, std::vector<IntervalSum>& sums) const;

  // From an output's slopes along the sums to those along what it reads, from column `first` on.
  void pull_slopes(const std::vector<Interval>& sums, std::size_t first,
                   std::vector<IntervalSum>& read) const;

  // Which way each of its values can move, from kRises and kFalls for what it reads.
  std::vector<unsigned> moves(const std::vector<unsigned>& read) const;

 private:
  const Layer& layer_;
  std::unique_ptr<const Curve> curve_;
  bool float32_;
  double dropped_;
  std::vector<double> wide_;       // The weights, as doubles.
  std::vector<float> transposed_;  // And as [inputs][outputs].
  std::vector<double> flushable_;  // For each sum: inputs + 1 + the sum of |w|.
};

template <class Vectors>
void Dense::pull_back(const std::size_t* sums, std::size_t count,
                      const typename Vectors::Lanes* on_sums, const std::vector<Column>& columns,
                      typename Vectors::Lanes* on_values) const {
  constexpr std::size_t kLongRow = 512;
  // A few long rows at a time, or each step down a column would miss the cache.
  const std::size_t rows = layer_.inputs < kLongRow ? count : 8;
  for (std::size_t first = 0; first < count; first += rows) {
    const std::size_t end = std::min(first + rows, count);
    for (std::size_t start = 0; start < columns.size(); start += kBlock) {
      typename Vectors::Lanes block[kBlock];
      const Column* const at = &columns[start];
      std::size_t index[kBlock];
      for (std::size_t b = 0; b < kBlock; ++b) {
        block[b] = on_values[at[b].slot];
        index[b] = at[b].index;
      }
      for (std::size_t n = first; n < end; ++n) {
        const double* weights = &wide_[sums[n] * layer_.inputs];
        for (std::size_t b = 0; b < kBlock; ++b) block[b] += on_sums[n] * weights[index[b]];
      }
      for (std::size_t b = 0; b < kBlock; ++b) on_values[at[b].slot] = block[b];
    }
  }
}

}  // namespace ouro
