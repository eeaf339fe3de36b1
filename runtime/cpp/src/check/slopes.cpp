// Along a line the network is smooth in pieces. At each point, the rates t of a layer's sums are
// W s, where s = g t for the layer before it, and the gate g is the slope of the activation there.
#include "check/slopes.h"

#include <algorithm>
#include <cmath>

#include "check/rounding.h"
#include "check/shape.h"

namespace ouro {
namespace {

constexpr double kMaxRate = 0x1p128;  // What kUnderflow allows for.

// g t, for gates that are not negative. Whatever uses the result pays for its rounding.
Interval gated(const Interval& gate, const Interval& rate) {
  return {std::min(gate.low * rate.low, gate.high * rate.low),
          std::max(gate.low * rate.high, gate.high * rate.high)};
}

// A sum of products of a weight and an interval. Each end pays for the rounding of its own terms
// only, so an end that is exactly 0 stays within kUnderflow of it.
struct Sum {
  Interval ends, sizes;
  double size = 0;

  void add(double weight, const Interval& term) {
    const double pair[] = {term.low, term.high};  // A branch on the sign would be mispredicted.
    const double low = weight * pair[!(weight > 0)], high = weight * pair[weight > 0];
    ends = {ends.low + low, ends.high + high};
    sizes = {sizes.low + std::abs(low), sizes.high + std::abs(high)};
    size += std::max(std::abs(low), std::abs(high));
  }

  Interval range() const {
    return {ends.low - (kSlack * sizes.low + kUnderflow),
            ends.high + (kSlack * sizes.high + kUnderflow)};
  }
};

// A good slope for a line under the least of coefficient * g * t. Soundness does not depend on it.
double chord(const Interval& gate, const Interval& rate, double coefficient) {
  if (gate.low == gate.high || !(rate.low < rate.high)) return gate.low;
  const auto worst = [&](double t) { return t * (coefficient * t > 0 ? gate.low : gate.high); };
  return (worst(rate.high) - worst(rate.low)) / (rate.high - rate.low);
}

}  // namespace

Slopes::Slopes(const Bounds& bounds, std::size_t output, Work& work)
    : bounds_(bounds), layers_(bounds.network().layers), output_(output), work_(work) {
  for (std::size_t k = 0; k < layers_.size(); ++k) {
    rates_.emplace_back(layers_[k].outputs);
    cost_ += 4 * layers_[k].weight.size() + bounds.shape(k).cost() / 4 * layers_[k].outputs + 64;
  }
  if (const std::optional<Integers>& integers = bounds.integers()) {
    grain_ = 1;
    for (std::size_t k = 0; k < layers_.size(); ++k) grain_ *= integers->unit(k);
    if (grain_ < 0x1p-700) grain_ = 0;
  }
}

// Where a sum stays exactly at a bend its rate is 0, and then any gate is right.
Interval Slopes::gate(std::size_t k, std::size_t j) const {
  return bounds_.shape(k).slopes(bounds_.layer(k)[j].sum);
}

// Intervals, from the input forwards. False if they grow too large to use.
bool Slopes::bound_rates(std::size_t input, double direction) {
  std::vector<Interval> before;
  for (std::size_t k = 0; k < layers_.size(); ++k) {
    const Layer& layer = layers_[k];
    for (std::size_t j = 0; j < layer.outputs; ++j) {
      const float* row = &layer.weight[j * layer.inputs];
      Sum sum;
      if (k == 0) sum.add(row[input], {direction, direction});
      for (std::size_t i = 0; i < before.size(); ++i) sum.add(row[i], before[i]);
      rates_[k][j] = {sum.range(), sum.size + (kSlack * sum.size + kUnderflow)};
      if (!(rates_[k][j].size < kMaxRate)) return false;
    }
    before.resize(layer.outputs);
    for (std::size_t j = 0; j < layer.outputs; ++j)
      before[j] = gated(gate(k, j), rates_[k][j].range);
  }
  return true;
}

// A multiple of the grain that is above minus the grain is not negative. The two interval bounds
// can show that of a slope that is exactly 0, where the slack of the linear bound is too large.
double Slopes::least(std::size_t input, double direction) {
  work_.spend(2 * cost_);
  [[maybe_unused]] const FlushedResults quick{};
  if (!bound_rates(input, direction)) return -kInfinity;
  const double by_lines = least_by_lines(input, direction);
  if (grain_ == 0 || gradient_.empty() || by_lines >= 0) return by_lines;
  const double forwards =
      gated(gate(layers_.size() - 1, output_), rates_.back()[output_].range).low;
  const double backwards = direction > 0 ? gradient_[input].low : -gradient_[input].high;
  return by_lines > -grain_ || forwards > -grain_ || backwards > -grain_ ? 0 : by_lines;
}

// A linear bound, from the output backwards. For any m: c g t >= m t + (the least of (c g - m) t),
// and that is linear in each of g and t, so it is least at a pair of their ends.
double Slopes::least_by_lines(std::size_t input, double direction) {
  std::vector<double> coefficients(layers_.back().outputs), earlier;
  coefficients[output_] = 1;
  double value = 0, size = 0;
  for (std::size_t k = layers_.size(); k-- > 0;) {
    const Layer& layer = layers_[k];
    earlier.assign(layer.inputs, 0);
    double layer_value = 0, layer_size = 0;
    for (std::size_t j = 0; j < layer.outputs; ++j) {
      const Interval g = gate(k, j), t = rates_[k][j].range;
      const double c = coefficients[j], m = c * chord(g, t, c);
      const double shut = c * g.low - m, open = c * g.high - m;
      layer_value += std::min({shut * t.low, shut * t.high, open * t.low, open * t.high});
      layer_size += (std::abs(c) + std::abs(m)) * rates_[k][j].size;
      if (m == 0) continue;
      const float* row = &layer.weight[j * layer.inputs];
      for (std::size_t i = 0; i < layer.inputs; ++i) earlier[i] += m * row[i];
    }
    value += layer_value;
    size += layer_size;
    coefficients.swap(earlier);
  }
  return (value + direction * coefficients[input]) - (kSlack * size + kUnderflow);
}

// Turn the errors on one after another, from the first layer's sums on, each from 0 up to what it
// was. The bounds hold all the way, so the output moves by at most the sum of |slope of the output
// along z| * rounding, over all sums z, and the same for the error of each activation.
double Slopes::rounding_at_output() {
  work_.spend(cost_);
  [[maybe_unused]] const FlushedResults quick{};
  std::vector<Interval> slopes(layers_.back().outputs);
  slopes[output_] = {1, 1};
  std::vector<Sum> earlier;
  gradient_.clear();
  double total = 0;
  for (std::size_t k = layers_.size(); k-- > 0;) {
    const Layer& layer = layers_[k];
    earlier.assign(k > 0 || grain_ > 0 ? layer.inputs : 0, {});
    const double error = bounds_.shape(k).error();
    double layer_total = 0;
    for (std::size_t j = 0; j < layer.outputs; ++j) {
      const Interval slope = gated(gate(k, j), slopes[j]);
      layer_total +=
          largest_size(slope) * bounds_.layer(k)[j].rounding + largest_size(slopes[j]) * error;
      const float* row = &layer.weight[j * layer.inputs];
      for (std::size_t i = 0; i < earlier.size(); ++i) earlier[i].add(row[i], slope);
    }
    total += layer_total;
    slopes.clear();
    for (const Sum& sum : earlier) {
      if (!(sum.size < kMaxRate)) return kInfinity;
      slopes.push_back(sum.range());
    }
  }
  gradient_ = std::move(slopes);
  // Over the reals every `rounding` is 0. Otherwise the output's own is too large to underflow,
  // unless its gate is shut, and then the output is constant. In an integer network each is 0 or at
  // least 2^-100, and a slope that is not 0 is at least kUnderflow in size.
  return total + kSlack * total;
}

}  // namespace ouro
