#include "check/sparse.h"

namespace ouro {

// A run's error is at most share * (the sizes of its own terms) + amount. While the share is below
// 1, a term less that share of its size rises with the term. So each end of the range pays only for
// the terms at that end, and a sum of small and large squares stays away from 0.
Node::Sum Sparse::with_errors(std::size_t j, const IntervalSum& terms, std::size_t roundings,
                              double flushed) const {
  const Deviation stated = layer_.deviation.empty() ? Deviation{} : layer_.deviation[j];
  const double own = float32_ && roundings > 0 ? share_lost(roundings) : 0;
  const double share = std::max<double>(own, stated.share) * (1 + kLeastSlack);
  const bool flushes = float32_ || !layer_.deviation.empty();
  const double amount = (stated.amount + (flushes ? flushed : 0)) * (1 + kLeastSlack);
  const double size = terms.size * (1 + kLeastSlack) + kUnderflow;
  const double rounding = share * size + amount;
  const auto margin = [&](double end_size) {
    const double error = share < 0.5 ? share * end_size + amount : rounding;
    return error + kLeastSlack * (end_size + error) + kUnderflow;
  };
  return {{terms.ends.low - margin(terms.sizes.low), terms.ends.high + margin(terms.sizes.high)},
          rounding,
          size + margin(size)};
}

// Two things hold in any arithmetic, unless the sum deviates. Terms of one sign add up to that
// sign. And a lone term with a weight of 1 or -1 is exact, but for a flush to 0.
void Sparse::enclose(const std::vector<Interval>& read, std::vector<Sum>& sums) const {
  sums.resize(layer_.outputs);
  const std::size_t more = curve().roundings;
  for (std::size_t j = 0, term = 0; j < layer_.outputs; ++j) {
    IntervalSum terms;
    terms.add(bias_[j], {1, 1});
    double flushable = 1 + curve().flushes;
    bool may_be_negative = bias_[j]<0, may_be_positive = bias_[j]> 0;
    std::size_t count = 0, latest = 0;
    for (const std::size_t end = term + layer_.inputs; term < end; ++term) {
      const double weight = weights_[term];
      const Interval& h = read[term];
      flushable += 1 + std::abs(weight) + largest_size(h);
      if (weight == 0) continue;
      terms.add(weight, h);
      may_be_negative |= weight > 0 ? !(h.low >= 0) : !(h.high <= 0);
      may_be_positive |= weight > 0 ? !(h.high <= 0) : !(h.low >= 0);
      ++count;
      latest = term;
    }
    const bool deviates = !layer_.deviation.empty() &&
                          (layer_.deviation[j].share > 0 || layer_.deviation[j].amount > 0);
    const bool copies = count == 1 && std::abs(weights_[latest]) == 1 && bias_[j] == 0 && more == 0;
    sums[j] = with_errors(j, terms, copies ? 0 : count + 2 + more, kFlush * flushable);
    if (deviates) continue;
    Interval& range = sums[j].range;
    if (copies) {
      const Interval& h = read[latest];
      range = or_flushed(weights_[latest] > 0 ? h : Interval{-h.high, -h.low});
    }
    if (!may_be_negative) range.low = std::max(range.low, 0.0);
    if (!may_be_positive) range.high = std::min(range.high, 0.0);
  }
}

void Sparse::pull_back(const double* on_sums, const std::vector<std::size_t>& reads,
                       double* on_values) const {
  for (std::size_t j = 0; j < layer_.outputs; ++j) {
    const std::size_t first = j * layer_.inputs, count = on_sums[j] != 0 ? layer_.inputs : 0;
    for (std::size_t term = first; term < first + count; ++term) {
      on_values[reads[term]] += on_sums[j] * weights_[term];
    }
  }
}

void Sparse::push_rates(const std::vector<Interval>& read, std::vector<IntervalSum>& sums) const {
  sums.assign(layer_.outputs, {});
  for (std::size_t term = 0; term < read.size(); ++term) {
    sums[term / layer_.inputs].add(1, times(slope_of(term), read[term]));
  }
}

void Sparse::pull_slopes(const std::vector<Interval>& sums, std::size_t first,
                         std::vector<IntervalSum>& read) const {
  read.assign(weights_.size(), {});
  for (std::size_t term = first; term < read.size(); ++term) {
    read[term].add(1, times(slope_of(term), sums[term / layer_.inputs]));
  }
}

}  // namespace ouro
