// The region, and interval bounds over it. Linear bounds are in lines.cpp.
#include "check/bounds.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "check/rounding.h"

namespace ouro {
namespace {

// A sum of n terms is off by less than 2^-53 n of their summed sizes, or a little more. A sum in a
// bound has up to two terms for each neuron of one node, or one for each term that reads one value;
// and one more for each node. With n = 2^13 + 2^10 that leaves a factor of 14 in kLeastSlack, and
// this keeps that factor.
double slack_for(const Network& network, const Wiring& wiring) {
  std::vector<std::size_t> readers(wiring.values());
  std::size_t most = kMaxWidth;
  for (std::size_t k = 0; k < network.nodes.size(); ++k) {
    const Layer& node = network.nodes[k];
    most = std::max(most, node.outputs);
    for (const std::size_t value : wiring.reads(k)) {
      most = std::max(most, readers[value] += node.is_dense() ? node.outputs : 1);
    }
  }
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

std::vector<std::unique_ptr<Node>> nodes_of(const Bundle& bundle, Work& work) {
  std::vector<std::unique_ptr<Node>> nodes;
  for (const Layer& layer : bundle.network.nodes) {
    work.spend(4 * layer.weight.size() + 64 * layer.columns.size());
    nodes.push_back(make_node(layer, bundle.arithmetic, bundle.dropped(nodes.size())));
  }
  return nodes;
}

const std::optional<Integers> kNoIntegers;

}  // namespace

Bounds::Bounds(const Bundle& bundle, Work& work)
    : Bounds(bundle.network, bundle.arithmetic, bundle.integers, nodes_of(bundle, work), work) {}

Bounds::Bounds(const Network& graph, std::vector<std::unique_ptr<Node>> nodes, Work& work)
    : Bounds(graph, Arithmetic::kReal, kNoIntegers, std::move(nodes), work) {}

Bounds::Bounds(const Network& network, Arithmetic arithmetic,
               const std::optional<Integers>& integers, std::vector<std::unique_ptr<Node>> nodes,
               Work& work)
    : network_(network),
      arithmetic_(arithmetic),
      integers_(integers),
      work_(work),
      wiring_(network_),
      slack_(slack_for(network_, wiring_)),
      wiring_cost_(network_.is_chain() ? 0 : 16 * wiring_.values()),
      nodes_(std::move(nodes)) {
  for (const Layer& layer : network_.nodes) folds_ |= !layer.is_dense();
  fixed_.resize(nodes_.size());
  feeds_.resize(nodes_.size() + 1);
  space_.slots.resize(wiring_.values());
  space_.columns.resize(nodes_.size());
  space_.live_columns.resize(nodes_.size());
  space_.live.reserve(wiring_.values());
  for (std::uint32_t i = 0; i < network_.inputs(); ++i) {
    space_.live.emplace_back().index = space_.slots[i] = i;
  }
}

// Rounding never reverses an order. So converting and centring the two ends, exactly as inference
// does, encloses what inference gets from any value between them. A host may flush subnormals.
std::vector<Interval> Bounds::centred(const Box& box) const {
  const auto flush = [](double x) { return std::abs(x) < 0x1p-126 ? 0.0F : to_float32(x); };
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
      const auto kept = [&](double end) { return to_float32(end) - centre; };
      const auto flushed = [&](double end) { return flush(end) - flush(centre); };
      inputs[i] = {std::min(kept(box[i].low), flushed(box[i].low)),
                   std::max(kept(box[i].high), flushed(box[i].high))};
    }
  }
  return inputs;
}

void Bounds::move_to(const Box& box) {
  inputs_ = centred(box);
  if (folds_) find_fixed_nodes();
}

// On a box of one point nothing counts as fixed, since lines then keep the rounding term small.
void Bounds::find_fixed_nodes() {
  const auto varies = [&](const Interval& x) {
    return x.high - x.low > 0x1p-40 * largest_size(x) + kFlush;
  };
  const auto is_varying_input = [&](std::size_t n) {
    return n < inputs_.size() && varies(inputs_[n]);
  };
  const auto is_varying_node = [&](std::size_t origin) {
    return origin > 0 && !fixed_[origin - 1];
  };
  const bool is_point = std::none_of(inputs_.begin(), inputs_.end(), varies);
  std::fill(feeds_.begin(), feeds_.end(), false);
  for (std::size_t k = 0; k < nodes_.size(); ++k) {
    const std::vector<std::size_t>&origins = wiring_.origins(k), &reads = wiring_.reads(k);
    work_.spend(16 * origins.size() + (origins[0] == 0 ? 8 * reads.size() : 0) + 64);
    fixed_[k] = !is_point && std::none_of(origins.begin(), origins.end(), is_varying_node) &&
                (origins[0] > 0 || std::none_of(reads.begin(), reads.end(), is_varying_input));
    for (const std::size_t origin : origins) feeds_[origin] = feeds_[origin] || !fixed_[k];
  }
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
  bool keeps = inherit;  // The ranges of fixed nodes, unless a cut has just fixed another.
  for (std::size_t k = 0; folds_ && k < nodes_.size(); ++k) {
    const bool was_fixed = std::exchange(known_[first_neuron(k)].is_fixed, fixed_[k]);
    keeps = keeps && (was_fixed || !fixed_[k]);
  }
  for (std::size_t k = 0; k < nodes_.size(); ++k) {
    const Node& own = node(k);
    if (keeps && fixed_[k] && !feeds_[k + 1]) {  // No line comes here, and its ranges still hold.
      space_.first_live.push_back(space_.live.size());
      continue;
    }
    if (own.layer().op == Operator::kProduct && !fixed_[k]) bound_factors(k);
    if (!(keeps && fixed_[k])) bound_by_intervals(k, inherit);
    note_columns(k);
    // Where a bend is inside a sum's range, a linear bound may do better than intervals.
    space_.open.clear();
    const Neuron* const sums = neurons(k);
    for (std::size_t j = 0; (k > 0 || folds_) && !fixed_[k] && j < own.layer().outputs; ++j) {
      if (own.wants_lines(j, sums[j].sum)) space_.open.push_back(j);
    }
    bound_by_lines(k, space_.open);
    bound_values(k);
  }
}

bool Bounds::region_is_empty() const {
  work_.spend(known_.size());
  return std::any_of(known_.begin(), known_.end(),
                     [](const Neuron& neuron) { return neuron.sum.low > neuron.sum.high; });
}

// At any point of the region, a bound on the sum of no outputs would be at most 0.
bool Bounds::show_empty_region(const Hints& hints) {
  const Line line = line_under(std::vector<double>(output_count()), hints);
  return line.least(centred_inputs(), slack()) > 0 || region_is_empty();
}

// An end that is no finite number changes nothing.
void Bounds::restrict_sum(std::size_t neuron, const Interval& range) {
  Interval& sum = known_[neuron].sum;
  if (std::isfinite(range.low) && range.low > sum.low) sum.low = range.low;
  if (std::isfinite(range.high) && range.high < sum.high) sum.high = range.high;
  known_[neuron].value = node(node_of(neuron)).curve().image(sum);
}

const std::vector<Interval>& Bounds::read_by(std::size_t k) {
  const std::vector<std::size_t>& reads = wiring_.reads(k);
  if (!node(k).layer().follows()) work_.spend(16 * reads.size());
  space_.read.resize(reads.size());
  const bool of_sums = node(k).reads_sums();
  if (of_sums) work_.spend(node(k).curve().cost * node(k).layer().outputs);
  std::transform(reads.begin(), reads.end(), space_.read.begin(), [&](std::size_t value) {
    return of_sums ? known_[value - inputs_.size()].sum : range_of(value);
  });
  return space_.read;
}

void Bounds::bound_by_intervals(std::size_t k, bool inherit) {
  Node& node = *nodes_[k];
  work_.spend(2 * node.cost() + 256);
  node.enclose(read_by(k), space_.sums);
  node.linearise(space_.read);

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

// The remainder of a product grows with the ranges of both factors. So where both vary, each gets a
// linear bound, if it has had none.
void Bounds::bound_factors(std::size_t k) {
  const std::vector<std::size_t>& reads = wiring_.reads(k);
  work_.spend(16 * reads.size());
  const auto varies = [&](std::size_t value) {
    const Interval& range = range_of(value);
    return range.high - range.low > 0x1p-14 * largest_size(range);
  };
  std::vector<std::size_t> wanted, sums;
  for (std::size_t term = 0; term < reads.size(); ++term) {
    const bool is_neuron = reads[term] >= inputs_.size();
    if (is_neuron && varies(reads[term]) && varies(reads[term ^ 1])) wanted.push_back(reads[term]);
  }
  work_.spend(64 * wanted.size());
  std::sort(wanted.begin(), wanted.end());
  wanted.erase(std::unique(wanted.begin(), wanted.end()), wanted.end());
  for (auto value = wanted.begin(); value != wanted.end(); sums.clear()) {
    const std::size_t from = wiring_.origin(*value) - 1;
    for (; value != wanted.end() && *value < wiring_.first(from + 1); ++value) {
      const std::size_t j = *value - wiring_.first(from);
      if (!fixed_[from] && !node(from).curve().bends_inside(neurons(from)[j].sum))
        sums.push_back(j);
    }
    bound_by_lines(from, sums);
  }
}

// Their ranges, and the lines that later nodes are bounded through.
void Bounds::bound_values(std::size_t k) {
  const Curve& curve = node(k).curve();
  const std::size_t width = node(k).layer().outputs;
  const bool fixed = fixed_[k];
  work_.spend(curve.cost / (fixed ? 4 : 1) * width);
  Neuron* const own = &known_[first_neuron(k)];
  for (std::size_t j = 0; j < width; ++j) {
    const Interval &sum = own[j].sum, &value = own[j].value = curve.image(sum);
    own[j].value_size = curve.value_size(own[j].size, value);
    if (!(own[j].value_size < kMaxSize)) may_overflow("layer " + std::to_string(k));
    const bool is_dead = value.low == 0 && value.high == 0;
    space_.slots[wiring_.first(k) + j] =
        is_dead ? Workspace::kDead : static_cast<std::uint32_t>(space_.live.size());
    if (is_dead) continue;
    if (fixed) {
      space_.live.push_back({j, 0, value.low, 0, value.high});
      continue;
    }
    const double under = curve.line_slope(sum, true), over = curve.line_slope(sum, false);
    space_.live.push_back(
        {j, under, curve.least_gap(sum, 1, under), over, -curve.least_gap(sum, -1, -over)});
  }
  space_.first_live.push_back(space_.live.size());
}

}  // namespace ouro
