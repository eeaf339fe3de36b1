#include "network.h"

#include <cmath>
#include <utility>

namespace search {

void Network::add_layer(Numbers weight, Numbers bias, const std::string& activation,
                        const Numbers& parameters) {
  Layer layer;
  layer.inputs = layers.empty() ? inputs() : outputs();
  layer.outputs = bias.size();
  layer.first = layers.empty() ? 0 : neurons();
  const bool leaky = activation == "leaky-relu";
  if (activation == "relu" || leaky) layer.activation.leak = leaky ? parameters.at(0) : 0;
  if (activation == "clip") layer.activation = {1, parameters.at(0), parameters.at(1)};
  if (activation == "sigmoid" || activation == "tanh") {
    const double scale = activation == "tanh" ? 2 : 1;
    layer.activation = {1, 1 - scale, 1, {scale, rounds ? 0x1p-22 : 0}};
  }
  layer.transposed.resize(weight.size());
  layer.narrow.resize(layer.outputs * padded(layer.inputs));
  for (std::size_t j = 0; j < layer.outputs; ++j) {
    double exposed = static_cast<double>(layer.inputs + 1) + (leaky ? 0x1p20 : 0);
    for (std::size_t i = 0; i < layer.inputs; ++i) {
      const double w = layer.transposed[i * layer.outputs + j] = weight.at(j * layer.inputs + i);
      // Products of such weights would be subnormal, which is slow.
      layer.narrow[j * padded(layer.inputs) + i] = std::abs(w) < 1e-20 ? 0 : static_cast<float>(w);
      exposed += std::abs(w);
    }
    layer.flush.push_back(0x1p-120 * exposed);
  }
  const double roundings = static_cast<double>(layer.inputs + (leaky ? 3 : 2));
  layer.relative_rounding = rounds ? roundings / (0x1p24 - roundings) : 0;
  layer.weight = std::move(weight);
  layer.bias = std::move(bias);
  layers.push_back(std::move(layer));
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
      return centre[i] == 0 ? end : std::nextafter(end - centre[i], outwards);
    };
    new_low[i] = shifted(low[i], -kInfinity);
    new_high[i] = shifted(high[i], kInfinity);
  }
}

std::size_t Network::layer_of(std::size_t neuron) const {
  std::size_t k = 0;
  while (k + 1 < layers.size() && layers[k + 1].first <= neuron) ++k;
  return k;
}

}  // namespace search
