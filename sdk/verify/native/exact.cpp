#include "exact.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace search {
namespace {

double lowered(double rounded, double error) {
  return error >= 0 ? rounded : std::nextafter(rounded, kMinusInfinity);
}

double least_product(const Range& a, const Range& b) {
  return std::min({multiply_down(a.low, b.low), multiply_down(a.low, b.high),
                   multiply_down(a.high, b.low), multiply_down(a.high, b.high)});
}

double reach_of(const Numbers& terms) {
  double above = 0, below = 0;
  for (const double term : terms) (term > 0 ? above : below) += std::abs(term);
  return std::max(above, below);
}

}  // namespace

double add_down(double a, double b) {
  const double sum = a + b, b_part = sum - a;
  return lowered(sum, (a - (sum - b_part)) + (b - b_part));
}

double multiply_down(double a, double b) {
  if (a == 0 || b == 0) return 0;
  const double product = a * b;
  return lowered(product, std::abs(product) < 0x1p-900 ? -1 : std::fma(a, b, -product));
}

ExactBounds::ExactBounds(const Relaxation& relaxation) : network_(relaxation.network()) {
  for (std::size_t i = 0; i < network_.inputs(); ++i) ranges_.push_back(relaxation.range_of(i));
  is_its_sum_.resize(ranges_.size());
  for (const Layer& layer : network_.nodes) {
    const Activation& act = layer.activation;
    for (std::size_t j = 0; j < layer.outputs; ++j) {
      const Neuron& at = relaxation.neurons()[layer.first + j];
      double low = at.low, high = at.high;
      if (is_plain_sum(layer, j)) {
        low = std::max(low, least_sum(layer, j, 1));
        high = std::min(high, -least_sum(layer, j, -1));
      }
      ranges_.push_back(act.image(low, high));
      is_its_sum_.push_back(!act.curves() && !act.bends(low, high) &&
                            act.steady_slope(low, high) == 1);
    }
  }
}

bool ExactBounds::is_plain_sum(const Layer& layer, std::size_t j) const {
  const Numbers& stated = layer.deviation;
  return !layer.is_product() && !layer.is_max && !layer.is_log_sum &&
         (stated.empty() || stated[2 * j] + stated[2 * j + 1] == 0) &&
         !(layer.rounds && layer.activation.roundings > 0);
}

double ExactBounds::least_sum(const Layer& layer, std::size_t j, double sign) {
  terms_.assign(1, sign * layer.bias[j]);
  layer.each_term(j, [&](std::size_t value, double own) {
    const double weight = sign * own, end = weight > 0 ? ranges_[value].low : ranges_[value].high;
    const double term = multiply_down(weight, end);
    const bool may_flush = layer.rounds && std::min(std::abs(weight), std::abs(end)) < 0x1p-120;
    terms_.push_back(may_flush ? std::min(term, 0.0) : term);
  });
  double sum = 0;
  if (layer.rounds) {
    const double unit =
        std::ldexp(1, std::ilogb(std::clamp(reach_of(terms_), 0x1p-103, 0x1p127)) - 23);
    for (double& term : terms_) sum += term = std::floor(multiply_down(term, 1 / unit)) * unit;
    if (reach_of(terms_) <= 0x1p24 * unit) return sum;
    return kMinusInfinity;
  }
  for (const double term : terms_) sum = add_down(sum, term);
  if (layer.dropped == 0) return sum;
  return (sign > 0 ? std::floor(sum / layer.dropped) : std::ceil(sum / layer.dropped)) *
         layer.dropped;
}

std::size_t ExactBounds::first_equal(std::size_t output) const {
  const Layer& last = network_.nodes.back();
  if (!is_plain_sum(last, output)) return output;
  const auto same = [&](const auto& rows, std::size_t other) {
    return rows.empty() ||
           std::equal(&rows[other * last.inputs], &rows[other * last.inputs] + last.inputs,
                      &rows[output * last.inputs]);
  };
  for (std::size_t other = 0; other < output; ++other) {
    if (is_plain_sum(last, other) && last.bias[other] == last.bias[output] &&
        same(last.weight, other) && same(last.columns, other)) {
      return other;
    }
  }
  return output;
}

double ExactBounds::least(const double* row) const {
  std::vector<Range> multiples(ranges_.size());
  const auto add = [&](std::size_t value, const Range& c, double factor) {
    Range& own = multiples[value];
    own = {add_down(own.low, least_product(c, {factor, factor})),
           -add_down(-own.high, least_product(c, {-factor, -factor}))};
  };
  const auto over_ranges = [&](double sum) {
    for (std::size_t value = 0; value < ranges_.size(); ++value)
      sum = add_down(sum, least_product(multiples[value], ranges_[value]));
    return sum;
  };
  for (std::size_t j = 0; j < network_.outputs(); ++j) {
    if (row[j] == 0) continue;
    // The checker has a decimal that is no short fraction only to within two steps.
    const bool is_short = std::abs(row[j]) <= 0x1p43 && std::floor(row[j] * 1024) == row[j] * 1024;
    const double doubt = is_short ? 0 : 0x1p-50 * std::abs(row[j]);
    add(ranges_.size() - network_.outputs() + first_equal(j), {row[j] - doubt, row[j] + doubt}, 1);
  }
  const double by_outputs = over_ranges(0);
  if (network_.rounds) return by_outputs;
  double constant = 0;
  for (auto layer = network_.nodes.rbegin(); layer != network_.nodes.rend(); ++layer) {
    for (std::size_t j = 0; j < layer->outputs && layer->dropped == 0; ++j) {
      const std::size_t own = network_.inputs() + layer->first + j;
      if (!is_its_sum_[own] || !is_plain_sum(*layer, j)) continue;
      const Range c = std::exchange(multiples[own], {});
      if (c.low == 0 && c.high == 0) continue;
      layer->each_term(j, [&](std::size_t value, double weight) { add(value, c, weight); });
      constant = add_down(constant, least_product(c, {layer->bias[j], layer->bias[j]}));
    }
  }
  return std::max(by_outputs, over_ranges(constant));
}

}  // namespace search
