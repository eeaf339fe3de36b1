// The region, and interval bounds over it. Linear bounds are in lines.cpp.
#include "check/bounds.h"

#include <algorithm>
#include <cmath>

#include "check/rounding.h"

namespace ouro {
namespace {

// A sum of n terms is off by less than 2^-52 n of their summed sizes. A sum in a bound has up to
// two terms for each neuron of one node, or one for each neuron that reads one value; and one more
// for each node. With n = 2^13 that leaves a factor of 8 in kLeastSlack, and this keeps that
// factor.
double slack_for(const Network& network, const Wiring& wiring) {
  std::vector<std::size_t> readers(wiring.values());
  for (std::size_t k = 0; k < network.nodes.size(); ++k) {
    for (const std::size_t value : wiring.reads(k)) readers[value] += network.nodes[k].outputs;
  }
  const std::size_t most = std::max(kMaxWidth, *std::max_element(readers.begin(), readers.end()));
  return kLeastSlack * std::ceil(static_cast<double>(most) / kMaxWidth);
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
      wiring_(network_),
      slack_(slack_for(network_, wiring_)),
      wiring_cost_(network_.is_chain() ? 0 : 16 * wiring_.values()) {
  nodes_.reserve(network_.nodes.size());
  for (std::size_t k = 0; k < network_.nodes.size(); ++k) {
    work.spend(4 * network_.nodes[k].weight.size());
    const double dropped = integers_ && integers_->layers[k].shift > 0 ? integers_->step(k) : 0;
    nodes_.emplace_back(network_.nodes[k], arithmetic_, dropped);
  }
  space_.slots.resize(wiring_.values());
  space_.columns.resize(nodes_.size());
  space_.live_columns.resize(nodes_.size());
  space_.live.reserve(wiring_.values());
  for (std::uint32_t i = 0; i < network_.inputs(); ++i) {
    space_.live.emplace_back().index = space_.slots[i] = i;
  }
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
  space_.live.resize(inputs_.size());
  space_.first_live = {0, inputs_.size()};
  for (std::size_t k = 0; k < nodes_.size(); ++k) {
    bound_by_intervals(k, inherit);
    bound_by_lines(k);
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
  known_[neuron].value = nodes_[node_of(neuron)].curve().image(sum);
}

void Bounds::bound_by_intervals(std::size_t k, bool inherit) {
  const Dense& node = nodes_[k];
  work_.spend(2 * node.cost() + node.curve().cost * node.layer().outputs + 256);
  const std::vector<std::size_t>& reads = wiring_.reads(k);
  if (!node.layer().sources.empty()) work_.spend(16 * reads.size());
  space_.read.resize(reads.size());
  std::transform(reads.begin(), reads.end(), space_.read.begin(), [&](std::size_t value) {
    return value < inputs_.size() ? inputs_[value] : known_[value - inputs_.size()].value;
  });
  node.enclose(space_.read, space_.sums);

  const double most = integers_ ? most_size(*integers_, k) : kMaxSize;
  Neuron* neuron = &known_[first_neuron(k)];
  for (const auto& [range, rounding, size] : space_.sums) {
    const Interval before = inherit ? neuron->sum : Interval{-kInfinity, kInfinity};
    neuron->sum = {std::max(before.low, range.low), std::min(before.high, range.high)};
    neuron->rounding = rounding;
    neuron->size = size + node.curve().offset;
    if (!((neuron++)->size < most)) may_overflow("layer " + std::to_string(k));
  }
}

}  // namespace ouro
