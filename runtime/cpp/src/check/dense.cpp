#include "check/dense.h"

#include "check/vectors.h"

namespace ouro {

Dense::Dense(const Layer& layer, Arithmetic arithmetic, double dropped)
    : Node(layer, arithmetic),
      dropped_(dropped),
      wide_(layer.weight.begin(), layer.weight.end()),
      transposed_(layer.weight.size()),
      flushable_(layer.outputs, 1 + curve().flushes) {
  for (std::size_t j = 0; j < layer.outputs; ++j) {
    for (std::size_t i = 0; i < layer.inputs; ++i) {
      const double weight = transposed_[i * layer.outputs + j] = layer.weight[j * layer.inputs + i];
      flushable_[j] += 1 + std::abs(weight);
    }
  }
}

// For h within `radius` of `middle`, w h is within |w| radius of w middle. No sum here has more
// than kMaxWidth + 1 terms, so the least slack pays for them.
void Dense::enclose(const std::vector<Interval>& read, std::vector<Sum>& sums) const {
  const std::size_t width = layer_.outputs;
  std::vector<double> parts(3 * width);
  double reach = 0;
  vectorised([&] {
    double* __restrict middles = parts.data();
    double* __restrict radii = middles + width;
    double* __restrict sizes = radii + width;
    for (std::size_t i = 0; i < layer_.inputs; ++i) {
      const Interval& h = read[i];
      const double middle = (h.low + h.high) / 2, radius = (h.high - h.low) / 2;
      const double size = std::max(std::abs(h.low), std::abs(h.high));
      if (size == 0) continue;
      reach += size;
      const float* __restrict column = &transposed_[i * width];
      for (std::size_t j = 0; j < width; ++j) {
        const double weight = column[j];
        middles[j] += weight * middle;
        radii[j] += std::abs(weight) * radius;
        sizes[j] += std::abs(weight) * size;
      }
    }
  });

  const double relative = share_lost(layer_.inputs + 2 + curve().roundings);
  sums.resize(width);
  for (std::size_t j = 0; j < width; ++j) {
    const double middle = parts[j] + layer_.bias[j];
    const double terms =
        (parts[2 * width + j] + std::abs(layer_.bias[j])) * (1 + kLeastSlack) + kUnderflow;
    const double flushed = kFlush * (flushable_[j] + reach);
    const double own = float32_ ? relative * terms + flushed : dropped_;
    const double rounding = with_deviation(own, layer_, j, terms, flushed);
    const double margin = rounding + kLeastSlack * (terms + rounding) + kUnderflow;
    const double radius = parts[width + j] + margin;
    sums[j] = {{middle - radius, middle + radius}, rounding, terms + margin};
  }
}

void Dense::pull_back(const double* on_sums, const std::vector<std::size_t>& reads,
                      double* on_values) const {
  on_read_.assign(layer_.inputs, 0);
  vectorised([&] {
    double* __restrict earlier = on_read_.data();
    for (std::size_t j = 0; j < layer_.outputs; ++j) {
      const double m = on_sums[j];
      const float* __restrict weights = &layer_.weight[j * layer_.inputs];
      const std::size_t count = m != 0 ? layer_.inputs : 0;
      for (std::size_t i = 0; i < count; ++i) earlier[i] += m * weights[i];
    }
  });
  for (std::size_t i = 0; i < reads.size(); ++i) on_values[reads[i]] += on_read_[i];
}

void Dense::push_rates(const std::vector<Interval>& read, std::vector<IntervalSum>& sums) const {
  sums.assign(layer_.outputs, {});
  for (std::size_t i = 0; i < layer_.inputs; ++i) {
    const Interval rate = read[i];
    if (rate.low == 0 && rate.high == 0) continue;
    const float* column = &transposed_[i * layer_.outputs];
    for (std::size_t j = 0; j < layer_.outputs; ++j) sums[j].add(column[j], rate);
  }
}

void Dense::pull_slopes(const std::vector<Interval>& sums, std::size_t first,
                        std::vector<IntervalSum>& read) const {
  read.assign(layer_.inputs, {});
  for (std::size_t j = 0; j < layer_.outputs; ++j) {
    const Interval slope = sums[j];
    if (slope.low == 0 && slope.high == 0) continue;
    const float* row = &layer_.weight[j * layer_.inputs];
    for (std::size_t i = first; i < layer_.inputs; ++i) read[i].add(row[i], slope);
  }
}

}  // namespace ouro
