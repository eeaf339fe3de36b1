#include "slopes.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

namespace search {
namespace {

Range times(const Range& a, double low, double high, double slack) {
  const auto [least, most] = std::minmax({a.low * low, a.low * high, a.high * low, a.high * high});
  return {least - slack * std::abs(least), most + slack * std::abs(most)};
}

}  // namespace

SlopeJudge::SlopeJudge(const Relaxation& relaxation, Numbers factors)
    : relaxation_(relaxation),
      network_(relaxation.network()),
      nodes_(network_.nodes),
      factors_(std::move(factors)),
      rates_(nodes_.size()) {
  const auto one = std::find(factors_.begin(), factors_.end(), 1.0);
  if (one != factors_.end() &&
      std::count(factors_.begin(), factors_.end(), 0.0) + 1 == factors_.end() - factors_.begin()) {
    output_ = network_.values() - static_cast<std::size_t>(factors_.end() - one);
  }
}

// Intervals times a matrix of `width` columns.
SEARCH_VECTORISED void SlopeJudge::spread(const Numbers& matrix, const Rates& from,
                                          std::size_t width, Rates& to) const {
  for (Numbers* numbers : {&to.low, &to.high, &to.size}) numbers->assign(width, 0);
  double* __restrict low = to.low.data();
  double* __restrict high = to.high.data();
  double* __restrict size = to.size.data();
  for (std::size_t i = 0; i < from.low.size(); ++i) {
    // Each end pays its own slack, so that an end that is exactly 0 stays so.
    const double a = from.low[i] - network_.slack() * std::abs(from.low[i]);
    const double b = from.high[i] + network_.slack() * std::abs(from.high[i]),
                 reach = std::max(-a, b);
    if (reach == 0) continue;
    const double* __restrict row = &matrix[i * width];
    for (std::size_t j = 0; j < width; ++j) {
      low[j] += row[j] * (row[j] > 0 ? a : b);
      high[j] += row[j] * (row[j] > 0 ? b : a);
      size[j] += std::abs(row[j]) * reach;
    }
  }
  for (std::size_t j = 0; j < width; ++j) {
    low[j] -= kTiny;
    high[j] += kTiny;
    size[j] += kTiny;
  }
}

// That of a sum with `columns`, along the value that one of its terms reads.
Range SlopeJudge::slope_of(std::size_t k, std::size_t term) const {
  const Layer& layer = nodes_[k];
  if (layer.is_product()) return relaxation_.range_of(layer.columns[term ^ 1]);
  return {layer.weight[term], layer.weight[term]};
}

// The rates of node k's sums, from those of the values before it.
void SlopeJudge::push(std::size_t k) {
  const Layer& layer = nodes_[k];
  Rates& to = rates_[k];
  if (layer.is_dense()) {
    read_.low.resize(layer.inputs);
    read_.high.resize(layer.inputs);
    layer.gather(forwards_.low.data(), read_.low.data());
    layer.gather(forwards_.high.data(), read_.high.data());
    return spread(layer.transposed, read_, layer.outputs, to);
  }
  to = {Numbers(layer.outputs, -kTiny), Numbers(layer.outputs, kTiny),
        Numbers(layer.outputs, kTiny)};
  for (std::size_t term = 0; term < layer.columns.size(); ++term) {
    const std::size_t j = term / layer.inputs, value = layer.columns[term];
    const Range part =
        times(slope_of(k, term), forwards_.low[value], forwards_.high[value], network_.slack());
    to.low[j] += part.low;
    to.high[j] += part.high;
    to.size[j] += std::max(-part.low, part.high);
  }
}

// Adds to the output's slopes along the values before node k, from those along its sums.
void SlopeJudge::pull(std::size_t k) {
  const Layer& layer = nodes_[k];
  if (layer.is_dense()) {
    spread(layer.weight, own_, layer.inputs, read_);
    layer.scatter(read_.low.data(), back_.low.data());
    layer.scatter(read_.high.data(), back_.high.data());
  }
  for (std::size_t term = 0; term < layer.columns.size(); ++term) {
    const std::size_t j = term / layer.inputs, value = layer.columns[term];
    const Range part = times(slope_of(k, term), own_.low[j], own_.high[j], network_.slack());
    back_.low[value] += part.low;
    back_.high[value] += part.high;
  }
}

// The least and the greatest slope of a neuron's activation.
Range SlopeJudge::gates(std::size_t k, std::size_t j) const {
  const Neuron& at = relaxation_.neurons()[nodes_[k].first + j];
  const Activation& act = nodes_[k].activation;
  if (act.curves()) return act.smooth->slopes(at.low, at.high);
  if (const double slope = act.steady_slope(at.low, at.high); !act.bends(at.low, at.high))
    return {slope, slope};
  return {act.clips() ? 0 : act.leak, 1};
}

// Intervals times the slopes of node k's activation.
void SlopeJudge::gate(std::size_t k, const double* low, const double* high, double* to_low,
                      double* to_high) const {
  for (std::size_t j = 0; j < nodes_[k].outputs; ++j) {
    const auto [least, most] = gates(k, j);
    const double a = low[j] * least, b = low[j] * most, c = high[j] * least, d = high[j] * most;
    to_low[j] = std::min(std::min(a, b), std::min(c, d));
    to_high[j] = std::max(std::max(a, b), std::max(c, d));
  }
}

double SlopeJudge::least(std::size_t input, double direction, double weight, double* scores) {
  const std::size_t inputs = network_.inputs();
  forwards_.low.assign(network_.values(), 0);
  forwards_.low[input] = direction;
  forwards_.high = forwards_.low;
  for (std::size_t k = 0; k < nodes_.size(); ++k) {
    const Layer& layer = nodes_[k];
    push(k);
    gate(k, rates_[k].low.data(), rates_[k].high.data(), &forwards_.low[inputs + layer.first],
         &forwards_.high[inputs + layer.first]);
  }

  row_.assign(network_.values(), 0);
  std::copy_backward(factors_.begin(), factors_.end(), row_.end());
  scores_.assign(inputs, 0);
  double constant = 0, size = 0;
  for (std::size_t k = nodes_.size(); k-- > 0;) {
    const Layer& layer = nodes_[k];
    const Rates& rate = rates_[k];
    double* const row = &row_[inputs + layer.first];
    for (std::size_t j = 0; j < layer.outputs; ++j) {
      const auto [least, most] = gates(k, j);
      const double c = row[j], low = rate.low[j], high = rate.high[j];
      size += 2 * std::abs(c) * std::max({1.0, -least, most}) * rate.size[j];
      row[j] *= least;
      if (least == most) continue;
      // An open neuron passes on g t, for its rate t. The least of c g t is concave in t, so it is
      // at least its own chord.
      const double at_low = c * low * (c * low > 0 ? least : most);
      const double at_high = c * high * (c * high > 0 ? least : most);
      const double doubt = layer.activation.curves() ? most - least : 1;
      relaxation_.score_inputs_of(layer.first + j, doubt * std::abs(c) * std::max(-low, high),
                                  scores_.data());
      row[j] = (at_high - at_low) / (high - low);
      constant += at_low - row[j] * low;
    }
    on_read_.assign(layer.inputs, 0);
    for (std::size_t term = 0; term < layer.columns.size(); ++term) {
      const std::size_t j = term / layer.inputs, value = layer.columns[term];
      const auto [least, most] = slope_of(k, term);
      const double loss = std::abs(row[j]) * (most - least) / 2 *
                          std::max(-forwards_.low[value], forwards_.high[value]);
      row_[value] += row[j] * (least + most) / 2;
      constant -= loss;
      if (loss > 0) relaxation_.score_inputs_of_factors(layer.first + j, loss, scores_.data());
    }
    for (std::size_t j = 0; j < layer.outputs && layer.is_dense(); ++j) {
      const double m = row[j], *weights = &layer.weight[j * layer.inputs];
      if (m == 0) continue;
      for (std::size_t i = 0; i < layer.inputs; ++i) on_read_[i] += m * weights[i];
    }
    layer.scatter(on_read_.data(), row_.data());
  }
  const double slope = constant + direction * row_[input] - network_.slack() * size - kTiny;
  if (!std::isfinite(slope)) return -std::numeric_limits<double>::infinity();
  // In an integer network, a slope that is above minus the slope_unit is not negative.
  if (network_.slope_unit > 0 && output_ != 0 && slope < 0) {
    const double backwards = direction > 0 ? back_.low[input] : -back_.high[input];
    const double best = std::max({slope, forwards_.low[output_], backwards});
    if (best * network_.grids[input].step() > -network_.slope_unit / 2) return 0;
  }
  const double total = std::accumulate(scores_.begin(), scores_.end(), kTiny);
  for (std::size_t i = 0; slope < 0 && i < inputs; ++i) {
    scores[i] -= weight * slope * (scores_[i] / total);
  }
  return slope;
}

double SlopeJudge::rounding() {
  const std::size_t inputs = network_.inputs();
  back_.low.assign(network_.values(), 0);
  std::copy_backward(factors_.begin(), factors_.end(), back_.low.end());
  back_.high = back_.low;
  double total = 0;
  for (std::size_t k = nodes_.size(); k-- > 0;) {
    const Layer& layer = nodes_[k];
    const double *low = &back_.low[inputs + layer.first], *high = &back_.high[inputs + layer.first];
    own_.low.resize(layer.outputs);
    own_.high.resize(layer.outputs);
    gate(k, low, high, own_.low.data(), own_.high.data());
    for (std::size_t j = 0; j < layer.outputs; ++j) {
      const Neuron& at = relaxation_.neurons()[layer.first + j];
      total += std::max(-own_.low[j], own_.high[j]) * at.rounding;
      total += std::max(-low[j], high[j]) * layer.activation.error_over(at.low, at.high);
    }
    if (k == 0 && network_.slope_unit == 0) break;
    pull(k);
  }
  return std::isfinite(total) ? total * (1 + network_.slack())
                              : std::numeric_limits<double>::infinity();
}

}  // namespace search
