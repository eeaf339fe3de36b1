#include "check/binary/region.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "check/binary/squares.h"
#include "check/bounds.h"
#include "check/rounding.h"

namespace ouro::binary {
namespace {

double sign_of(const Layer& layer, double sum) {
  return sum == 0 ? layer.parameters.first : std::copysign(1.0, sum);
}

// What a float32 layer reads: a value of at most `size`, within `error` of the exact one.
struct Operand {
  double size = 1;
  double error = 0;
};

// Converting x to float32 and subtracting the centre each round once, or flush.
std::vector<Operand> read_inputs(const Bundle& bundle, const Box& box) {
  std::vector<Operand> inputs;
  for (std::size_t i = 0; i < box.size(); ++i) {
    const double centre = bundle.network.centre[i], whole = largest_size(box[i]);
    if (!(whole + std::abs(centre) < kMaxSize)) may_overflow("an input");
    const double centred = largest_size({box[i].low - centre, box[i].high - centre});
    const double error = 0x1p-23 * (whole + centred) + kFlush;
    inputs.push_back({centred + error, error});
  }
  return inputs;
}

// How far neuron j's sum, as inference computes it, is from the one that this file computes. It is
// the rounding term of bounds.cpp, except that a weight of zero adds no rounding.
double rounding_of(const Bundle& bundle, const Layer& layer, std::size_t j,
                   const std::vector<Operand>& operands) {
  double terms = std::abs(layer.bias[j]), passed_on = 0, flushable = 1;
  std::size_t roundings = 2;
  for (std::size_t i = 0; i < layer.inputs; ++i) {
    const double weight = std::abs(layer.weight[j * layer.inputs + i]);
    terms += weight * operands[i].size;
    passed_on += weight * operands[i].error;
    flushable += 1 + weight + operands[i].size;
    roundings += weight != 0;
  }
  const bool rounds = bundle.arithmetic != Arithmetic::kReal;
  const double flushed = kFlush * flushable;
  const double own = rounds ? share_lost(roundings) * terms + flushed : 0;
  const double rounding = with_deviation(own, layer, j, terms, flushed) + (rounds ? passed_on : 0);
  if (!(terms + rounding < kMaxSize)) may_overflow("a layer");
  return rounding + kGivenAway * (terms + rounding) + kUnderflow;
}

// At least the largest `side` * weights . (x - centre) on the box and in the sphere, or NaN. With
// d = x - centre and any m >= 0, that is at most m r^2 plus the sum of each largest w d - m d^2.
double reach_in(const Sphere& sphere, const Box& box, const float* weights, double side) {
  double norm = 0;
  for (std::size_t i = 0; i < box.size(); ++i) norm += static_cast<double>(weights[i]) * weights[i];
  const double r = sphere.radius;
  double m = std::sqrt(norm) / (2 * r), reach = 0;
  for (int round = 0; round < 3; ++round) {
    double squares = 0, size = reach = m * r * r;
    for (std::size_t i = 0; i < box.size(); ++i) {
      if (weights[i] == 0) continue;
      const double w = side * weights[i], centre = sphere.centre[i];
      const double d = std::clamp(w / (2 * m), box[i].low - centre, box[i].high - centre);
      reach += w * d - m * d * d;
      size += std::abs(w * d) + m * d * d;
      squares += d * d;
    }
    reach += kGivenAway * size;
    m *= std::clamp(std::sqrt(squares) / r, 0x1p-10, 0x1p10);  // Only a better guess.
  }
  return reach;
}

class Builder {
 public:
  Builder(const Bundle& bundle, const std::vector<bool>& open) : bundle_(bundle), open_(open) {}

  bool add_first(const Box& box, const std::optional<Sphere>& sphere, const Signs& assumed) {
    for (const Interval& side : box) {
      const double middle = region.middle.emplace_back((side.low + side.high) / 2);
      region.radius.push_back(std::max(add_up(side.high, -middle), add_up(middle, -side.low)));
    }
    const Layer& layer = bundle_.network.nodes.front();
    const std::vector<Operand> inputs = read_inputs(bundle_, box);
    return add_layer(layer, [&](std::size_t j, OpenNeuron& neuron) -> std::optional<double> {
      const double rounding = rounding_of(bundle_, layer, j, inputs);
      const float* weights = &layer.weight[j * layer.inputs];
      neuron.sum.constant = layer.bias[j];
      double reach = 0, size = std::abs(layer.bias[j]), at_centre = layer.bias[j];
      for (std::size_t i = 0; i < layer.inputs; ++i) {
        const double centre = bundle_.network.centre[i];
        const double term = weights[i] * (region.middle[i] - centre);
        const double other = sphere ? weights[i] * (sphere->centre[i] - centre) : 0;
        neuron.sum.constant += term;
        at_centre += other;
        reach += std::abs(neuron.sum.slopes.emplace_back(weights[i] * region.radius[i]));
        size += std::abs(term) + std::abs(other);
      }
      Interval sum{neuron.sum.constant - reach, neuron.sum.constant + reach};
      if (sphere) {  // A NaN changes nothing.
        sum.low = std::max(sum.low, at_centre - reach_in(*sphere, box, weights, -1));
        sum.high = std::min(sum.high, at_centre + reach_in(*sphere, box, weights, 1));
      }
      const double slack = kGivenAway * (size + reach) + kUnderflow;
      neuron.above = {-rounding, sum.high + slack};
      neuron.below = {sum.low - slack, rounding};
      if (assumed[j]) return assumed[j];
      if (neuron.below.low > rounding) return 1;
      if (neuron.above.high < -rounding) return -1;
      return std::nullopt;
    });
  }

  // These sums leave out the bias, so they are whole numbers, and exact. Each open sign before them
  // moves them in steps of 2, unless it can be 0.
  bool add_hidden(const Layer& layer, const Layer& before) {
    const double step = before.parameters.first == 0 ? 1 : 2;
    return add_layer(layer, [&](std::size_t j, OpenNeuron& neuron) -> std::optional<double> {
      neuron.sum = sum_of(layer, j);
      double reach = 0;
      for (const double slope : neuron.sum.slopes) reach += std::abs(slope);
      const double low = neuron.sum.constant - reach, high = neuron.sum.constant + reach;
      const auto sign = [&](double sum) { return sign_of(layer, sum + layer.bias[j]); };
      neuron.above = neuron.below = {low, high};
      while (neuron.above.low < high && sign(neuron.above.low) < 0) neuron.above.low += step;
      while (neuron.below.high > low && sign(neuron.below.high) > 0) neuron.below.high -= step;
      return sign(low) == sign(high) ? std::optional<double>(sign(low)) : std::nullopt;
    });
  }

  void add_last(const Layer& layer) {
    const std::vector<Operand> signs(layer.inputs);
    for (std::size_t j = 0; j < layer.outputs; ++j) {
      region.outputs.push_back({sum_of(layer, j), rounding_of(bundle_, layer, j, signs)});
      region.outputs.back().sum.constant += layer.bias[j];
    }
  }

  Region region;

 private:
  // `describe` fills in a neuron, and returns its sign if that is fixed.
  template <class Describe>
  bool add_layer(const Layer& layer, const Describe& describe) {
    std::vector<OpenNeuron>& neurons = region.layers.emplace_back();
    Signs signs(layer.outputs);
    for (std::size_t j = 0; j < layer.outputs; ++j) {
      OpenNeuron neuron;
      const std::optional<double> fixed = describe(j, neuron);
      if (open_[next_++]) {
        neurons.push_back(std::move(neuron));
      } else if (!(signs[j] = fixed)) {
        return false;
      }
    }
    signs_ = std::move(signs);
    return true;
  }

  Sum sum_of(const Layer& layer, std::size_t j) const {
    Sum sum;
    for (std::size_t i = 0; i < layer.inputs; ++i) {
      const double weight = layer.weight[j * layer.inputs + i];
      if (const std::optional<double>& sign = signs_[i]) {
        sum.constant += weight * *sign;
      } else {
        sum.slopes.push_back(weight);
      }
    }
    return sum;
  }

  const Bundle& bundle_;
  const std::vector<bool>& open_;
  std::size_t next_ = 0;
  Signs signs_;  // Of the latest layer.
};

}  // namespace

Sphere::Sphere(const Ball& ball) : radius(ball.radius.enclosure().high) {
  for (const Decimal& coordinate : ball.centre) {
    const auto [low, high] = coordinate.enclosure();
    centre.push_back(low);
    radius = add_up(radius, add_up(high, -low));
  }
}

void exclude_overflow(const Bundle& bundle, const Box& box, Work& work) {
  const auto confirm = [&](const Layer& layer, const std::vector<Operand>& operands) {
    work.spend(8 * layer.weight.size());
    for (std::size_t j = 0; j < layer.outputs; ++j) rounding_of(bundle, layer, j, operands);
  };
  const std::vector<Layer>& layers = bundle.network.nodes;
  confirm(layers.front(), read_inputs(bundle, box));
  confirm(layers.back(), std::vector<Operand>(layers.back().inputs));
}

std::optional<Region> region_of(const Bundle& bundle, const Box& box,
                                const std::optional<Sphere>& sphere, const Signs& assumed,
                                const std::vector<bool>& open, Work& work) {
  const std::vector<Layer>& layers = bundle.network.nodes;
  for (const Layer& layer : layers) work.spend(32 * layer.weight.size() + 512 * layer.outputs);
  if (sphere) work.spend(128 * layers.front().weight.size());
  Builder builder(bundle, open);
  if (!builder.add_first(box, sphere, assumed)) return std::nullopt;
  for (std::size_t k = 1; k + 1 < layers.size(); ++k) {
    if (!builder.add_hidden(layers[k], layers[k - 1])) return std::nullopt;
  }
  builder.add_last(layers.back());
  return std::move(builder.region);
}

}  // namespace ouro::binary
