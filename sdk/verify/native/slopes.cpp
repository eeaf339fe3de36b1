#include "slopes.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace search {

SlopeJudge::SlopeJudge(const Relaxation& relaxation, std::size_t output)
    : relaxation_(relaxation),
      layers_(relaxation.network().layers),
      output_(output),
      rates_(layers_.size()) {}

// Intervals times a matrix of `width` columns.
SEARCH_VECTORISED void SlopeJudge::spread(const Numbers& matrix, const Rates& from,
                                          std::size_t width, Rates& to) const {
  for (Numbers* numbers : {&to.low, &to.high, &to.size}) numbers->assign(width, 0);
  double* __restrict low = to.low.data();
  double* __restrict high = to.high.data();
  double* __restrict size = to.size.data();
  for (std::size_t i = 0; i < from.low.size(); ++i) {
    // Each end pays its own slack, so that an end that is exactly 0 stays so.
    const double a = from.low[i] - kSlack * std::abs(from.low[i]);
    const double b = from.high[i] + kSlack * std::abs(from.high[i]), reach = std::max(-a, b);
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

// The least and the greatest slope of a neuron's activation.
std::pair<double, double> SlopeJudge::gates(std::size_t k, std::size_t j) const {
  const Neuron& at = relaxation_.neurons()[layers_[k].first + j];
  const Activation& act = layers_[k].activation;
  if (act.curves()) {
    const double nearest = std::min(std::max(0.0, at.low), at.high), slack = 0x1p-39;
    return {std::max(act.slope_at(std::max(-at.low, at.high)) - slack, 0.0),
            std::min(act.slope_at(nearest) + slack, 1.0)};
  }
  if (at.gap == 0) return {at.over, at.over};
  return {act.clips() ? 0 : act.leak, 1};
}

// Intervals times the slopes of layer k's activation.
void SlopeJudge::gate(std::size_t k, const Rates& from, Rates& to) const {
  to.low = from.low;
  to.high = from.high;
  for (std::size_t j = 0; j < layers_[k].outputs; ++j) {
    const auto [least, most] = gates(k, j);
    to.low[j] *= to.low[j] > 0 ? least : most;
    to.high[j] *= to.high[j] > 0 ? most : least;
  }
}

double SlopeJudge::least(std::size_t input, double direction, double weight, double* blame) {
  const std::size_t inputs = relaxation_.network().inputs();
  gated_.low.assign(inputs, 0);
  gated_.low[input] = direction;
  gated_.high = gated_.low;
  for (std::size_t k = 0; k < layers_.size(); ++k) {
    spread(layers_[k].transposed, gated_, layers_[k].outputs, rates_[k]);
    gate(k, rates_[k], gated_);
  }

  row_.assign(layers_.back().outputs, 0);
  row_[output_] = 1;
  blame_.assign(inputs, 0);
  double constant = 0, size = 0;
  for (std::size_t k = layers_.size(); k-- > 0;) {
    const Layer& layer = layers_[k];
    const Rates& rate = rates_[k];
    for (std::size_t j = 0; j < layer.outputs; ++j) {
      const auto [least, most] = gates(k, j);
      const double c = row_[j], low = rate.low[j], high = rate.high[j];
      size += 2 * std::abs(c) * rate.size[j];
      row_[j] *= least;
      if (least == most) continue;
      // An open neuron passes on g t, for its rate t. The least of c g t is concave in t, so it is
      // at least its own chord.
      const double at_low = c * low * (c * low > 0 ? least : most);
      const double at_high = c * high * (c * high > 0 ? least : most);
      const double doubt = layer.activation.curves() ? most - least : 1;
      relaxation_.blame_neuron(layer.first + j, doubt * std::abs(c) * std::max(-low, high),
                               blame_.data());
      row_[j] = (at_high - at_low) / (high - low);
      constant += at_low - row_[j] * low;
    }
    next_row_.assign(layer.inputs, 0);
    for (std::size_t j = 0; j < layer.outputs; ++j) {
      const double m = row_[j], *weights = &layer.weight[j * layer.inputs];
      if (m == 0) continue;
      for (std::size_t i = 0; i < layer.inputs; ++i) next_row_[i] += m * weights[i];
    }
    row_.swap(next_row_);
  }
  const double slope = constant + direction * row_[input] - kSlack * size - kTiny;
  if (!std::isfinite(slope)) return -std::numeric_limits<double>::infinity();
  // In an integer network, a slope that is above minus the grain is not negative.
  if (const Network& network = relaxation_.network(); network.grain > 0 && slope < 0) {
    const double backwards = direction > 0 ? back_.low[input] : -back_.high[input];
    const double best = std::max({slope, gated_.low[output_], backwards});
    if (best * network.grids[input].step() > -network.grain / 2) return 0;
  }
  const double total = std::accumulate(blame_.begin(), blame_.end(), kTiny);
  for (std::size_t i = 0; slope < 0 && i < inputs; ++i) {
    blame[i] -= weight * slope * (blame_[i] / total);
  }
  return slope;
}

double SlopeJudge::rounding() {
  back_.low.assign(layers_.back().outputs, 0);
  back_.low[output_] = 1;
  back_.high = back_.low;
  double total = 0;
  for (std::size_t k = layers_.size(); k-- > 0;) {
    gate(k, back_, gated_);
    for (std::size_t j = 0; j < layers_[k].outputs; ++j) {
      const double rounding = relaxation_.neurons()[layers_[k].first + j].rounding;
      total += std::max(-gated_.low[j], gated_.high[j]) * rounding;
      total += std::max(-back_.low[j], back_.high[j]) * layers_[k].activation.smooth.error;
    }
    if (k > 0 || relaxation_.network().grain > 0)
      spread(layers_[k].weight, gated_, layers_[k].inputs, back_);
  }
  return std::isfinite(total) ? total * (1 + kSlack) : std::numeric_limits<double>::infinity();
}

}  // namespace search
