#include "network.h"

#include <cmath>
#include <map>
#include <stdexcept>
#include <utility>

#include "exact.h"
#include "joint_curves.h"
#include "listed/searched_curves.h"

namespace search {

Activation activation_of(const std::string& name, const Numbers& parameters, bool rounds) {
#define SEARCH_ENTRY(Type, name) {name, curves::Type},
  static const std::map<std::string, Activation (*)(const Numbers&)> makers{
      OURO_EACH_CURVE(SEARCH_ENTRY)};
#undef SEARCH_ENTRY
  if (name == "polyline") return polyline(parameters);
  if (name == "state") return shaped<State>(0x1p-600);
  if (name == "sine") return shaped<Sine>(1);
  Activation made = makers.at(name)(parameters);
  if (!rounds) made.error = made.error_share = 0;
  return made;
}

Layer& Network::add_node(Numbers weight, Numbers bias, const std::string& op, Activation activation,
                         Spans sources, Columns columns, bool in_float32) {
  const bool is_max = op == "max", is_log_sum = op == "log-sum";
  for (std::size_t j = 0; (is_max || is_log_sum) && j < bias.size(); ++j) {
    weight.insert(weight.end(), {0, 1, 1});
  }
  const std::size_t first = nodes.empty() ? 0 : neurons();
  const std::size_t before = nodes.empty() ? inputs() : outputs();
  if (sources.empty() && columns.empty()) sources = {{inputs() + first - before, before}};
  readers.resize(inputs() + first);
  std::size_t width = 0;
  std::size_t most = bias.size();
  for (const auto& [start, count] : sources) {
    for (std::size_t value = start; value < start + count; ++value, ++width) {
      most = std::max(most, readers.at(value) += bias.size());
    }
  }
  std::vector<bool> is_read(nodes.size() + 1);
  const auto note = [&](std::size_t value) {
    is_read[value < inputs() ? 0 : node_of(value - inputs()) + 1] = true;
  };
  for (const std::size_t value : columns) most = std::max(most, ++readers.at(value));
  range_slack = std::max(range_slack, kLeastSlack * std::ceil(static_cast<double>(most) / 4096));
  std::for_each(columns.begin(), columns.end(), note);
  for (const auto& [start, count] : sources) {
    for (std::size_t value = start; value < start + count; ++value) note(value);
  }
  folds = folds || !columns.empty();
  const bool is_product = weight.empty() && columns.size() == 2 * bias.size();
  if (bias.empty() || !(is_product || weight.size() == width * bias.size() + columns.size())) {
    throw std::invalid_argument("the weights do not fit what the node reads");
  }
  nodes.emplace_back(std::move(weight), std::move(bias), std::move(activation), std::move(sources),
                     std::move(columns), in_float32);
  nodes.back().is_max = is_max;
  nodes.back().is_log_sum = is_log_sum;
  nodes.back().first = first;
  for (std::size_t origin = 0; origin < is_read.size(); ++origin) {
    if (is_read[origin]) nodes.back().origins.push_back(origin);
  }
  node_of_neuron.resize(neurons(), nodes.size() - 1);
  return nodes.back();
}

std::size_t Network::widest() const {
  std::size_t most = inputs();
  for (const Layer& node : nodes) most = std::max({most, node.inputs, node.outputs});
  return most;
}

double Grid::seen(double x) const {
  const double scaled = std::ldexp(x, bits), below = std::floor(scaled);
  const double fixed = scaled - below >= 0.5 ? below + 1 : below;
  if (!(std::abs(fixed) <= 0x1p51)) return std::numeric_limits<double>::quiet_NaN();
  return std::floor(std::ldexp(fixed - centre, -shift)) * step();
}

void Network::centre_box(const double* low, const double* high, double* new_low,
                         double* new_high) const {
  for (std::size_t i = 0; i < inputs(); ++i) {
    const auto shifted = [&](double end, double outwards) -> double {
      if (!(std::abs(end) + std::abs(centre[i]) < 0x1p127)) return outwards;
      if (!grids.empty()) {
        const volatile auto stored = static_cast<float>(end);  // Or GCC 12 may skip the rounding.
        const double narrow = stored;
        const double seen =
            grids[i].seen(outwards < 0 ? std::min(end, narrow) : std::max(end, narrow));
        return std::isnan(seen) ? outwards : seen;
      }
      if (rounds) return static_cast<float>(end) - centre[i];
      return outwards < 0 ? add_down(end, -centre[i]) : -add_down(-end, centre[i]);
    };
    new_low[i] = shifted(low[i], -kInfinity);
    new_high[i] = shifted(high[i], kInfinity);
  }
}

}  // namespace search
