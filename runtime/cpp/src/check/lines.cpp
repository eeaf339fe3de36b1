// Linear bounds. A sum of multiples of one layer's values is bounded by such a sum over the layer
// before it, and so on back to the inputs, in two kinds of step:
//
//   c act(z) >= m z + (the least of c act(z) - m z over the range of z), for any m;
//   m z = (m W) h + m b + m e >= (m W) h + m b - |m| rounding.
//
// What the checker's own rounding does in either, to m W too, is a share of (|c| + |m|) size. An
// infinity or NaN on the way reaches that sum, and makes the result minus infinity or NaN.
#include <algorithm>
#include <cmath>
#include <cstdint>

#include "check/bounds.h"
#include "check/rounding.h"
#include "check/shape.h"
#include "check/vectors.h"
#include "check/workspace.h"

namespace ouro {

double Line::least(const std::vector<Interval>& inputs) const {
  double value = 0, sizes = 0;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    value += std::min(slopes[i] * inputs[i].low, slopes[i] * inputs[i].high);
    sizes += std::abs(slopes[i]) * largest_size(inputs[i]);
  }
  return (constant + value) - (kSlack * (size + sizes) + kUnderflow);
}

// One bound, with hints. `row` has the multiples of the values of layer k, or of its sums.
Line Bounds::substitute(std::size_t k, std::vector<double> row, bool on_values,
                        const Hints& hints) {
  work_.spend(256 * k + neuron_count());
  [[maybe_unused]] const FlushedResults quick{};
  std::vector<double> nudge(neuron_count());
  for (const auto& [neuron, amount] : hints) nudge[neuron] = amount;
  Line line;
  for (std::size_t step = k + 1; step-- > 0; on_values = true) {
    const Layer& layer = network_.layers[step];
    const Shape shape = this->shape(step);
    work_.spend(shape.cost() * layer.outputs);
    double constant = 0, size = 0;
    std::size_t used = 0;
    for (std::size_t j = 0; j < layer.outputs; ++j) {
      const Neuron& neuron = known_[first_[step] + j];
      const double c = row[j];
      double& m = row[j];
      if (on_values) {
        const Interval slopes = shape.line_slopes(neuron.sum);
        m = c * (c > 0 ? slopes.low : slopes.high) + nudge[first_[step] + j];
        constant += shape.least_gap(neuron.sum, c, m);
      }
      constant += m * layer.bias[j] - std::abs(m) * neuron.rounding;
      size += (std::abs(c) + 2 * std::abs(m)) * neuron.size;
      used += m != 0;
    }
    line.constant += constant;
    line.size += size;

    work_.spend((used + 1) * layer.inputs);
    line.slopes.assign(layer.inputs, 0);
    vectorised([&] {
      double* __restrict earlier = line.slopes.data();
      for (std::size_t j = 0; j < layer.outputs; ++j) {
        const double m = row[j];
        const float* __restrict weights = &layer.weight[j * layer.inputs];
        for (std::size_t i = 0, n = m != 0 ? layer.inputs : 0; i < n; ++i)
          earlier[i] += m * weights[i];
      }
    });
    if (step > 0) row.swap(line.slopes);
  }
  return line;
}

Line Bounds::line_under(const std::vector<double>& coefficients, const Hints& hints) {
  return substitute(network_.layers.size() - 1, coefficients, true, hints);
}

void Bounds::tighten(std::size_t neuron, double sign, const Hints& hints) {
  const std::size_t k = layer_of(neuron);
  std::vector<double> row(network_.layers[k].outputs);
  row[neuron - first_[k]] = sign;
  const double least = substitute(k, std::move(row), false, hints).least(inputs_);
  restrict_sum(neuron, sign > 0 ? Interval{least, kInfinity} : Interval{-kInfinity, -least});
}

// The same without hints, for sums of layer k, with a lane for each end. With c = p + n, its
// positive and negative parts: c act(z) >= p (under z + under_at) + n (over z + over_at).
template <class Vectors>
void Bounds::bound_group(std::size_t k, const std::size_t* group, std::size_t count,
                         Workspace& space) {
  using Lanes = typename Vectors::Lanes;
  using Bits = typename Vectors::Bits;
  constexpr std::int64_t kAllButSign = INT64_MAX;
  constexpr std::size_t kBlock = 6;  // Sums that stay in registers.
  constexpr std::size_t kLongRow = 512;

  // The sums in play, by their place in their layer, and the multiples m of them.
  std::vector<std::size_t> sums(group, group + count);
  Lanes* const on_sums = reinterpret_cast<Lanes*>(space.on_sums.data());
  Lanes* const on_values = reinterpret_cast<Lanes*>(space.on_values.data());
  for (std::size_t n = 0; n < count; ++n) {
    on_sums[n] = Lanes{};
    on_sums[n][2 * n] = 1;
    on_sums[n][2 * n + 1] = -1;
  }
  Lanes constant{}, size{};
  for (std::size_t step = k + 1; step-- > 0;) {
    const Layer& layer = network_.layers[step];
    Lanes part{}, sizes{};
    for (std::size_t n = 0; n < sums.size(); ++n) {
      const Neuron& neuron = known_[first_[step] + sums[n]];
      const Lanes m = on_sums[n], m_size = (Lanes)((Bits)m & kAllButSign);
      part += m * static_cast<double>(layer.bias[sums[n]]) - m_size * neuron.rounding;
      sizes += m_size * (2 * neuron.size);
    }

    const Workspace::Live* live = space.live.data() + space.first_live[step];
    const std::size_t lives = space.first_live[step + 1] - space.first_live[step];
    // A few long rows at a time, or each step down a column would miss the cache.
    const std::size_t rows = layer.inputs < kLongRow ? sums.size() : 8;
    std::size_t first = 0;
    do {
      const std::size_t end = std::min(first + rows, sums.size());
      for (std::size_t start = 0; start < lives; start += kBlock) {
        Lanes block[kBlock] = {};
        std::size_t at[kBlock];
        for (std::size_t b = 0; b < kBlock; ++b) {
          at[b] = live[std::min(start + b, lives - 1)].index;
          if (first > 0) block[b] = on_values[start + b];
        }
        for (std::size_t n = first; n < end; ++n) {
          const double* weights = &wide_[step][sums[n] * layer.inputs];
          for (std::size_t b = 0; b < kBlock; ++b) block[b] += on_sums[n] * weights[at[b]];
        }
        for (std::size_t b = 0; b < kBlock; ++b) on_values[start + b] = block[b];
      }
      first = end;
    } while (first < sums.size());

    Lanes gaps{};
    sums.resize(lives);
    for (std::size_t n = 0; n < lives; ++n) {
      const Lanes c = on_values[n], c_size = (Lanes)((Bits)c & kAllButSign);
      // Halved first: c + |c| could overflow while the size stays finite.
      const Lanes positive = c * 0.5 + c_size * 0.5, negative = c - positive;
      sums[n] = live[n].index;
      if (step == 0) {
        gaps += positive * inputs_[n].low + negative * inputs_[n].high;
        sizes += c_size * largest_size(inputs_[n]);
      } else {
        gaps += positive * live[n].under_at + negative * live[n].over_at;
        sizes += c_size * (2 * known_[first_[step - 1] + sums[n]].size);
        on_sums[n] = positive * live[n].under + negative * live[n].over;
      }
    }
    constant += part + gaps;
    size += sizes;
  }
  const Lanes least = constant - (size * kSlack + kUnderflow);
  for (std::size_t n = 0; n < count; ++n) {
    restrict_sum(first_[k] + group[n], {least[2 * n], -least[2 * n + 1]});
  }
}

// Where a bend is inside a sum's range, a linear bound may do better than intervals.
void Bounds::bound_by_lines(std::size_t k, Workspace& space) {
  const Layer& layer = network_.layers[k];
  const Shape shape = this->shape(k);
  Neuron* neurons = &known_[first_[k]];
  space.open.clear();
  for (std::size_t j = 0; k > 0 && j < layer.outputs; ++j) {
    if (shape.bends_inside(neurons[j].sum)) space.open.push_back(j);
  }
  std::size_t cost = 256, rows = Workspace::kLanes, widest = rows;
  for (std::size_t step = k + 1; step-- > 0;) {
    const std::size_t lives = space.first_live[step + 1] - space.first_live[step];
    cost += 4 * (rows + 16) * (lives + 8);
    rows = lives;
    widest = std::max(widest, lives + 8);
  }
  space.on_sums.resize(widest * Workspace::kLanes);
  space.on_values.resize(widest * Workspace::kLanes);
  for (std::size_t start = 0; start < space.open.size(); start += Workspace::kLanes / 2) {
    work_.spend(cost);
    const std::size_t end = std::min(space.open.size(), start + Workspace::kLanes / 2);
    with_vectors([&](auto vectors) {
      using Vectors = decltype(vectors);
      constexpr std::size_t kSums = sizeof(typename Vectors::Lanes) / sizeof(double) / 2;
      for (std::size_t n = start; n < end; n += kSums) {
        bound_group<Vectors>(k, &space.open[n], std::min(end - n, kSums), space);
      }
    });
  }

  for (std::size_t j = 0; j < layer.outputs; ++j) {
    const Interval& sum = neurons[j].sum;
    neurons[j].value = shape.image(sum);
    if (neurons[j].value.low == 0 && neurons[j].value.high == 0) continue;
    const auto [under, over] = shape.line_slopes(sum);
    space.live.push_back(
        {j, under, shape.least_gap(sum, 1, under), over, -shape.least_gap(sum, -1, -over)});
  }
  space.first_live.push_back(space.live.size());
}

}  // namespace ouro
