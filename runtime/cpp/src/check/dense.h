// A dense node: z = W h + b + e.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "check/node.h"

namespace ouro {

class Dense final : public Node {
 public:
  Dense(const Layer& layer, Arithmetic arithmetic, double dropped);

  void enclose(const std::vector<Interval>& read, std::vector<Sum>& sums) const override;
  void pull_back(const double* on_sums, const std::vector<std::size_t>& reads,
                 double* on_values) const override;
  void push_rates(const std::vector<Interval>& read, std::vector<IntervalSum>& sums) const override;
  void pull_slopes(const std::vector<Interval>& sums, std::size_t first,
                   std::vector<IntervalSum>& read) const override;

  // `pull_back` for several rows of multiples at once, one in each lane. Only `count` sums have
  // any, and only some `columns` matter. It adds m W for a column to its slot of `on_values`. They
  // come in whole blocks, which the last may be repeated to fill.
  struct Column {
    std::uint32_t index, slot;
  };
  static constexpr std::size_t kBlock = 8;  // Sums that stay in registers.
  template <class Vectors>
  void pull_lanes(const std::size_t* sums, std::size_t count,
                  const typename Vectors::Lanes* on_sums, const std::vector<Column>& columns,
                  typename Vectors::Lanes* on_values) const;

 private:
  double dropped_;
  std::vector<double> wide_;             // The weights, as doubles.
  std::vector<float> transposed_;        // And as [inputs][outputs].
  std::vector<double> flushable_;        // For each sum: inputs + 1 + the sum of |w|.
  mutable std::vector<double> on_read_;  // Only kept so that it need not be allocated again.
};

template <class Vectors>
void Dense::pull_lanes(const std::size_t* sums, std::size_t count,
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
