// The region, and interval bounds over it. Linear bounds are in lines.cpp.
#include "check/bounds.h"

#include <algorithm>
#include <cmath>

#include "check/rounding.h"
#include "check/shape.h"
#include "check/vectors.h"
#include "check/workspace.h"

namespace ouro {
namespace {

// A leaky ReLU rounds leak * z. That is the exact activation of a z which is rounded once more, and
// which a flush moves by up to 2^-126 / leak.
double relative_rounding(const Layer& layer) {
  return share_lost(layer.inputs + (layer.activation == Activation::kLeakyRelu ? 3 : 2));
}

// A value may come as a fixed-point number or by way of float32. Each conversion keeps order, as do
// the subtraction and the shift, which are exact in doubles.
Interval seen_by_integers(const IntegerInput& input, const Interval& side) {
  const double low = input.fixed(std::min<double>(side.low, to_float32(side.low)));
  const double high = input.fixed(std::max<double>(side.high, to_float32(side.high)));
  if (!(largest_size({low, high}) <= kMaxFixedInput)) may_overflow("an input");
  const auto seen = [&](double x) {
    return std::floor(std::ldexp(x - static_cast<double>(input.centre), -input.shift));
  };
  return {seen(low), seen(high)};
}

// Sums are 64-bit. Outputs stay below 2^24, so that they are float32 numbers too.
double most_size(const Integers& integers, std::size_t k) {
  const double most = std::min(0x1p62 * integers.unit(k), kMaxSize);
  return k + 1 < integers.layers.size() ? most : std::min(most, 0x1p24 * integers.step(k));
}

}  // namespace

Bounds::Bounds(const Bundle& bundle, Work& work)
    : network_(bundle.network),
      arithmetic_(bundle.arithmetic),
      integers_(bundle.integers),
      work_(work),
      first_{0} {
  for (const Layer& layer : network_.layers) {
    work.spend(4 * layer.weight.size());
    first_.push_back(first_.back() + layer.outputs);
    wide_.emplace_back(layer.weight.begin(), layer.weight.end());
    std::vector<float>& transposed = transposed_.emplace_back(layer.weight.size());
    const double leak = layer.activation == Activation::kLeakyRelu ? 1 / kMinLeak : 0;
    std::vector<double>& flushable = flushable_.emplace_back(layer.outputs, 1 + leak);
    for (std::size_t j = 0; j < layer.outputs; ++j) {
      for (std::size_t i = 0; i < layer.inputs; ++i) {
        const double weight = transposed[i * layer.outputs + j] =
            layer.weight[j * layer.inputs + i];
        flushable[j] += 1 + std::abs(weight);
      }
    }
  }
}

std::size_t Bounds::layer_of(std::size_t neuron) const {
  const auto after = std::upper_bound(first_.begin(), first_.end(), neuron);
  return static_cast<std::size_t>(after - first_.begin()) - 1;
}

// Rounding never reverses an order. So converting and centring the two ends, exactly as inference
// does, encloses what inference gets from any value between them.
std::vector<Interval> Bounds::centred(const Box& box) const {
  work_.spend((integers_ ? 128 : 16) * box.size());
  std::vector<Interval> inputs(box.size());
  for (std::size_t i = 0; i < box.size(); ++i) {
    const float centre = network_.centre[i];
    if (!(largest_size(box[i]) + std::abs(centre) < kMaxSize)) may_overflow("an input");
    if (integers_) {
      inputs[i] = seen_by_integers(integers_->inputs[i], box[i]);
    } else if (arithmetic_ == Arithmetic::kReal) {
      inputs[i] = {add_down(box[i].low, -centre), add_up(box[i].high, -centre)};
    } else {
      inputs[i] = {to_float32(box[i].low) - centre, to_float32(box[i].high) - centre};
    }
  }
  return inputs;
}

void Bounds::enter(const Box& box) {
  known_.clear();
  refresh(box);
}

void Bounds::refresh(const Box& box) {
  const bool inherit = !known_.empty();
  known_.resize(neuron_count());
  move_to(box);
  [[maybe_unused]] const FlushedResults quick{};
  Workspace space;
  space.live.reserve(inputs_.size() + neuron_count());
  space.live.resize(network_.layers.size() > 1 ? inputs_.size() : 0);  // Else no line needs them.
  for (std::size_t i = 0; i < space.live.size(); ++i) space.live[i].index = i;
  space.first_live.push_back(space.live.size());
  for (std::size_t k = 0; k < network_.layers.size(); ++k) {
    bound_by_intervals(k, inherit);
    bound_by_lines(k, space);
  }
}

bool Bounds::region_is_empty() const {
  work_.spend(known_.size());
  return std::any_of(known_.begin(), known_.end(),
                     [](const Neuron& neuron) { return neuron.sum.low > neuron.sum.high; });
}

// An end that is no finite number changes nothing.
void Bounds::restrict_sum(std::size_t neuron, const Interval& range) {
  Interval& sum = known_[neuron].sum;
  if (std::isfinite(range.low) && range.low > sum.low) sum.low = range.low;
  if (std::isfinite(range.high) && range.high < sum.high) sum.high = range.high;
  known_[neuron].value = shape(layer_of(neuron)).image(sum);
}

// For h within `radius` of `middle`, w h is within |w| radius of w middle.
void Bounds::bound_by_intervals(std::size_t k, bool inherit) {
  const Layer& layer = network_.layers[k];
  const std::size_t width = layer.outputs;
  work_.spend(2 * layer.weight.size() + shape(k).cost() * width + 256);
  std::vector<double> sums(3 * width);
  double reach = 0;
  vectorised([&] {
    double* __restrict middles = sums.data();
    double* __restrict radii = middles + width;
    double* __restrict sizes = radii + width;
    for (std::size_t i = 0; i < layer.inputs; ++i) {
      const Interval& h = k == 0 ? inputs_[i] : known_[first_[k - 1] + i].value;
      const double middle = (h.low + h.high) / 2, radius = (h.high - h.low) / 2;
      const double size = std::max(std::abs(h.low), std::abs(h.high));
      if (size == 0) continue;
      reach += size;
      const float* __restrict column = &transposed_[k][i * width];
      for (std::size_t j = 0; j < width; ++j) {
        const double weight = column[j];
        middles[j] += weight * middle;
        radii[j] += std::abs(weight) * radius;
        sizes[j] += std::abs(weight) * size;
      }
    }
  });

  const double relative = relative_rounding(layer), offset = shape(k).offset();
  const double dropped = integers_ && integers_->layers[k].shift > 0 ? integers_->step(k) : 0;
  const double most = integers_ ? most_size(*integers_, k) : kMaxSize;
  for (std::size_t j = 0; j < width; ++j) {
    const double middle = sums[j] + layer.bias[j];
    const double terms =
        (sums[2 * width + j] + std::abs(layer.bias[j])) * (1 + kSlack) + kUnderflow;
    const double flushed = kFlush * (flushable_[k][j] + reach);
    const double own = arithmetic_ == Arithmetic::kFloat32 ? relative * terms + flushed : dropped;
    const double rounding = with_deviation(own, layer, j, terms, flushed);
    const double margin = rounding + kSlack * (terms + rounding) + kUnderflow;
    Neuron& neuron = known_[first_[k] + j];
    const Interval before = inherit ? neuron.sum : Interval{-kInfinity, kInfinity};
    const double radius = sums[width + j] + margin;
    neuron.sum = {std::max(before.low, middle - radius), std::min(before.high, middle + radius)};
    neuron.rounding = rounding;
    neuron.size = terms + margin + offset;  // No partial sum is larger.
    if (!(neuron.size < most)) may_overflow("layer " + std::to_string(k));
  }
}

}  // namespace ouro
