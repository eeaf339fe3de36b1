#include "attack.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace search {

Attack::Attack(const Network& network, const ClaimTable& table, const std::vector<bool>& whole)
    : network_(network), table_(table), whole_(whole), sums_(network.neurons()) {
  for (const Layer& layer : network.nodes) {
    Rows& rows = all_rows_.emplace_back(layer.outputs);
    std::iota(rows.begin(), rows.end(), 0);
    bias_.insert(bias_.end(), layer.bias.begin(), layer.bias.end());
    planes_.emplace_back(layer.is_product() ? layer.columns.size() : 0);
  }
  values_.resize(network.values());
  read_.resize(padded(network.widest()));
  multiples_.resize(network.widest());
}

Numbers Attack::anywhere(const Numbers& low, const Numbers& high) {
  Numbers point(low.size());
  for (std::size_t i = 0; i < point.size(); ++i) {
    point[i] = low[i] + (high[i] - low[i]) * (static_cast<double>(random_()) * 0x1p-31);
  }
  return point;
}

double Attack::probe(std::size_t clause, const Numbers& point, Suspect& worst) {
  for (std::size_t i = 0; i < point.size(); ++i) {
    const double x = (whole_[i] ? std::round(point[i]) : point[i]) - network_.centre[i];
    values_[i] = static_cast<float>(std::clamp(x, -3e38, 3e38));
  }
  for (std::size_t k = 0; k < network_.nodes.size(); ++k) {
    const Layer& layer = network_.nodes[k];
    float* sums = &sums_[layer.first];
    float* const values = &values_[point.size() + layer.first];
    if (layer.is_product()) {
      Floats& plane = planes_[k];
      for (std::size_t term = 0; term < plane.size(); ++term)
        plane[term] = values_[layer.columns[term ^ 1]];
      for (std::size_t j = 0; j < layer.outputs; ++j) sums[j] = plane[2 * j] * plane[2 * j + 1];
    } else {
      pass_forward(layer, all_rows_[k], values_.data(), {}, &bias_[layer.first], read_.data(),
                   sums);
    }
    const auto leak = static_cast<float>(layer.activation.leak);
    const auto floor = static_cast<float>(layer.activation.floor);
    const auto ceiling = static_cast<float>(layer.activation.ceiling);
    for (std::size_t j = 0; j < layer.outputs; ++j) {
      values[j] = std::min(std::max(std::max(sums[j], leak * sums[j]), floor), ceiling);
    }
    for (std::size_t j = 0; layer.activation.curves() && j < layer.outputs; ++j) {
      values[j] = static_cast<float>(layer.activation(sums[j]));
    }
  }
  const float* outputs = &values_[values_.size() - table_.outputs];
  const Target target = table_.target(clause);
  double margin = -kInfinity;
  leader_ = 0;
  for (std::size_t n = 0; n < target.count; ++n) {
    double value = -target.bounds[n];
    for (std::size_t j = 0; j < table_.outputs; ++j) {
      value += target.rows[n * table_.outputs + j] * outputs[j];
    }
    if (value > margin) {
      margin = value;
      leader_ = n;
    }
  }
  if (margin < worst.margin) worst = {point, margin};
  return margin;
}

// Each step moves every input by the same share of its range, against the sign of its gradient.
void Attack::descend(std::size_t clause, const Numbers& low, const Numbers& high, Numbers point,
                     int steps, Suspect& worst) {
  Numbers momentum(point.size());
  const double decay = std::pow(0.02, 1.0 / steps);
  double share = 0.3;
  for (int step = 0; probe(clause, point, worst) > -kInfinity && step < steps;
       ++step, share *= decay) {
    const double* row = table_.target(clause).rows + leader_ * table_.outputs;
    std::fill(values_.begin(), values_.end(), 0.0F);  // From here on, the gradient.
    std::copy_n(row, table_.outputs, &values_[values_.size() - table_.outputs]);
    for (std::size_t k = network_.nodes.size(); k-- > 0;) {
      const Layer& layer = network_.nodes[k];
      const bool last = k + 1 == network_.nodes.size(), is_smooth = layer.activation.unit > 0;
      const float *sums = &sums_[layer.first], *on_values = &values_[point.size() + layer.first];
      rows_.resize(layer.outputs);
      std::size_t count = 0;
      for (std::size_t j = 0; j < layer.outputs; ++j) {
        // A little slope where there is none leads out of flat regions.
        const double slope = layer.activation.slope_at(sums[j]);
        multiples_[j] =
            on_values[j] * static_cast<float>(last && !is_smooth ? std::max(slope, 0.1) : slope);
        rows_[count] = j;
        count += multiples_[j] != 0;
      }
      rows_.resize(count);
      pass_back(layer, rows_, multiples_.data(), planes_[k], read_.data(), values_.data());
    }
    for (std::size_t i = 0; i < point.size(); ++i) {
      momentum[i] = 0.5 * momentum[i] + values_[i];
      const double move = std::copysign(share * (high[i] - low[i]), momentum[i]);
      if (std::abs(momentum[i]) > 0) point[i] = std::clamp(point[i] - move, low[i], high[i]);
    }
  }
}

}  // namespace search
