#include "attack.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace search {

Attack::Attack(const Network& network, const ClaimTable& table, const std::vector<bool>& whole)
    : network_(network), table_(table), whole_(whole), sums_(network.neurons()) {
  for (const Layer& layer : network.nodes) {
    Rows& rows = all_rows_.emplace_back(layer.outputs);
    std::iota(rows.begin(), rows.end(), 0);
    bias_.insert(bias_.end(), layer.bias.begin(), layer.bias.end());
    planes_.push_back(layer.is_twin ? layer.narrow
                                    : Floats(layer.columns.size() * layer.is_product()));
  }
  values_.resize(network.values(), NAN);
  moved_.resize(network.inputs() + network.nodes.size());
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

void Attack::project(std::size_t clause, const Numbers& low, const Numbers& high,
                     Numbers& point) const {
  const Target target = table_.target(clause);
  bool moved = target.paces != nullptr;
  for (int sweep = 0; sweep < 16 && std::exchange(moved, false); ++sweep) {
    for (std::size_t n = 0, claim = table_.clause_start[clause]; n < target.count; ++n, ++claim) {
      if (!target.is_side(n)) continue;
      const double* const row = &table_.rows[claim * point.size()];
      double excess = -target.bounds[n], size = 0, step = 0, reach = 0;
      for (std::size_t i = 0; i < point.size(); ++i) {
        excess += row[i] * point[i];
        size += std::abs(row[i] * point[i]);
        if (whole_[i]) step = std::max(step, std::abs(row[i]));
        const double width = point[i] == (row[i] > 0 ? low[i] : high[i]) ? 0 : high[i] - low[i];
        reach += row[i] * row[i] * width * width;
      }
      if (!table_.strict[claim]) excess += 1e-6 * size + 0.51 * step;
      if (!(excess > 1e-9 * size && reach > 0)) continue;
      for (std::size_t i = 0; i < point.size(); ++i) {
        const double width = high[i] - low[i];
        point[i] = std::clamp(point[i] - excess * row[i] * width * width / reach, low[i], high[i]);
      }
      moved = true;
    }
  }
}

bool Attack::moves(std::size_t k) {
  const Layer& layer = network_.nodes[k];
  const std::size_t inputs = network_.inputs();
  bool any = !network_.folds;
  for (const std::size_t origin : layer.origins)
    any = any || (origin > 0 && moved_[inputs + origin - 1] != 0);
  if (!any && layer.origins[0] == 0) {
    for (const std::size_t value : layer.columns)
      any = any || (value < inputs && moved_[value] != 0);
    for (const auto& [first, count] : layer.sources) {
      for (std::size_t i = first; i < std::min(first + count, inputs); ++i)
        any = any || moved_[i] != 0;
    }
  }
  moved_[inputs + k] = any ? 1 : 0;
  return any;
}

// A node keeps its values from the point before, if all that it reads has.
double Attack::probe(std::size_t clause, const Numbers& point, Suspect& worst) {
  for (std::size_t i = 0; i < point.size(); ++i) {
    double x = (whole_[i] ? std::round(point[i]) : point[i]) - network_.centre[i];
    if (!network_.tops.empty() && x > network_.tops[i]) x = network_.stand_ins[i];
    const auto value = static_cast<float>(std::clamp(x, -3e38, 3e38));
    moved_[i] = std::exchange(values_[i], value) != value ? 1 : 0;
  }
  for (std::size_t k = 0; k < network_.nodes.size(); ++k) {
    if (!moves(k)) continue;
    const Layer& layer = network_.nodes[k];
    float* sums = &sums_[layer.first];
    float* const values = &values_[point.size() + layer.first];
    if (layer.is_product()) {
      Floats& plane = planes_[k];
      for (std::size_t term = 0; term < plane.size(); ++term)
        plane[term] = values_[layer.columns[term ^ 1]];
      for (std::size_t j = 0; j < layer.outputs; ++j) sums[j] = plane[2 * j] * plane[2 * j + 1];
    } else {
      pass_forward(layer, all_rows_[k], values_.data(), planes_[k], &bias_[layer.first],
                   read_.data(), sums);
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
  double margin = -kInfinity, side = -kInfinity;
  leader_ = 0;
  for (std::size_t n = 0; n < target.count; ++n) {
    double value = -target.bounds[n], size = 0;
    for (std::size_t j = 0; j < table_.outputs; ++j) {
      value += target.rows[n * table_.outputs + j] * outputs[j];
      size += std::abs(target.rows[n * table_.outputs + j] * outputs[j]);
    }
    if (target.is_side(n)) {  // No point meets an equality exactly.
      const bool holds =
          table_.strict[table_.clause_start[clause] + n] ? value > 1e-6 * size : value >= 0;
      if (holds) side = std::max(side, target.paces[n] * value + kTiny);
    } else if (value > margin) {
      margin = value;
      leader_ = n;
    }
  }
  margin = std::max(margin, side);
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
    gradient_.assign(values_.size(), 0);
    std::copy_n(row, table_.outputs, &gradient_[values_.size() - table_.outputs]);
    for (std::size_t i = 0; i < point.size(); ++i) moved_[i] = low[i] < high[i] ? 1 : 0;
    for (std::size_t k = 0; k < network_.nodes.size(); ++k) moves(k);
    for (std::size_t k = network_.nodes.size(); k-- > 0;) {
      if (moved_[point.size() + k] == 0) continue;
      const Layer& layer = network_.nodes[k];
      const bool last = k + 1 == network_.nodes.size(), is_smooth = layer.activation.unit > 0;
      const float *sums = &sums_[layer.first], *on_values = &gradient_[point.size() + layer.first];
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
      pass_back(layer, rows_, multiples_.data(), planes_[k], read_.data(), gradient_.data());
    }
    for (std::size_t i = 0; i < point.size(); ++i) {
      momentum[i] = 0.5 * momentum[i] + gradient_[i];
      const double move = std::copysign(share * (high[i] - low[i]), momentum[i]);
      if (std::abs(momentum[i]) > 0) point[i] = std::clamp(point[i] - move, low[i], high[i]);
    }
    project(clause, low, high, point);
  }
}

}  // namespace search
