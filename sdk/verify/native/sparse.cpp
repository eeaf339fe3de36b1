// The relaxation's part for the nodes that are not dense.
#include <algorithm>
#include <cmath>

#include "relaxation.h"

namespace search {
namespace {

// Of the terms of one sum: their ends, the sizes of those, and which signs they may have.
struct Terms {
  Range ends{0, 0}, sizes{0, 0};
  double size = 0, flushable = 1, count = 0;
  bool negative = false, positive = false;

  void add(double a, double b) {
    const double low = std::min(a, b), high = std::max(a, b);
    ends = {ends.low + low, ends.high + high};
    sizes = {sizes.low + std::abs(low), sizes.high + std::abs(high)};
    size += std::max(-low, high);
    negative = negative || low < 0;
    positive = positive || high > 0;
  }
};

Terms terms_of(const Layer& layer, std::size_t j, const std::vector<Range>& values) {
  Terms terms;
  const std::uint32_t* const columns = &layer.columns[j * layer.inputs];
  if (layer.is_product()) {
    const Range x = values[columns[0]], y = values[columns[1]];
    const auto [least, most] =
        std::minmax({x.low * y.low, x.low * y.high, x.high * y.low, x.high * y.high});
    terms.add(least, most);
    terms.flushable = 2 + std::max(-x.low, x.high) + std::max(-y.low, y.high);
    terms.count = 1;
    terms.negative = terms.size > 0 && !(x.low >= 0 && y.low >= 0);
    terms.positive = terms.size > 0;
    return terms;
  }
  terms.add(layer.bias[j], layer.bias[j]);
  for (std::size_t i = 0; i < layer.inputs; ++i) {
    const double weight = layer.weight[j * layer.inputs + i];
    const Range h = values[columns[i]];
    terms.add(weight * h.low, weight * h.high);
    terms.flushable += 1 + std::abs(weight) + std::max(-h.low, h.high);
    terms.count += weight != 0;
  }
  return terms;
}

bool only_copies(const Layer& layer, std::size_t j, const Terms& terms) {
  if (layer.is_product() || terms.count != 1 || layer.bias[j] != 0) return false;
  const double* const weights = &layer.weight[j * layer.inputs];
  return layer.activation.roundings == 0 &&
         std::any_of(weights, weights + layer.inputs, [](double w) { return std::abs(w) == 1; });
}

Range or_flushed(const Range& range) {
  return {range.low < 0x1p-120 ? std::min(range.low, 0.0) : range.low,
          range.high > -0x1p-120 ? std::max(range.high, 0.0) : range.high};
}

// These two set the size and the rounding of sum j, and return its range.
Range enclose_sum(const Layer& layer, std::size_t j, const std::vector<Range>& values, bool rounds,
                  Neuron& at) {
  const Terms terms = terms_of(layer, j, values);
  const bool states = !layer.deviation.empty(), copies = only_copies(layer, j, terms);
  const double stated_share = states ? layer.deviation[2 * j] : 0;
  const double stated_amount = states ? layer.deviation[2 * j + 1] : 0;
  const double roundings = terms.count + 2 + layer.activation.roundings;
  const double own = rounds && !copies ? roundings / (0x1p24 - roundings) : 0;
  const double share = std::max(own, stated_share) * (1 + kLeastSlack);
  const double flushed =
      rounds || states ? 0x1p-120 * (terms.flushable + layer.activation.flushes) : 0;
  const double amount = (stated_amount + flushed) * (1 + kLeastSlack);
  const double size = terms.size * (1 + kLeastSlack) + kTiny;
  at.rounding = share * size + amount;
  const auto margin = [&](double end_size) {
    const double error = share < 0.5 ? share * end_size + amount : at.rounding;
    return error + kLeastSlack * (end_size + error) + kTiny;
  };
  Range sum{terms.ends.low - margin(terms.sizes.low), terms.ends.high + margin(terms.sizes.high)};
  if (layer.is_product() ? !states : stated_share == 0 && stated_amount == 0) {
    if (copies) sum = or_flushed(terms.ends);
    if (!terms.negative) sum.low = std::max(sum.low, 0.0);
    if (!terms.positive) sum.high = std::min(sum.high, 0.0);
  }
  at.size = (size + margin(size)) * (layer.is_product() ? 4 : 1);
  return sum;
}

Range enclose_maximum(const Layer& layer, std::size_t j, const std::vector<Range>& values,
                      bool rounds, Neuron& at) {
  const Range a = values[layer.columns[3 * j]], b = values[layer.columns[3 * j + 1]],
              gap = values[layer.columns[3 * j + 2]];
  const double size = std::max(-a.low, a.high) + std::max(-b.low, b.high) + layer.is_log_sum;
  const double flushed = 0x1p-120 * (2 + layer.activation.flushes),
               roundings = 2 * layer.activation.roundings;
  const double share = (layer.is_max ? 0 : 0x1p-21) + roundings / (0x1p24 - roundings);
  at.rounding = rounds ? share * size + flushed : 0;
  if (!layer.deviation.empty()) {
    const double stated = layer.deviation[2 * j] * size + layer.deviation[2 * j + 1];
    at.rounding = std::max(at.rounding, stated * (1 + kLeastSlack) + flushed);
  }
  const double terms = size + std::max(-gap.low, gap.high);
  const double margin = at.rounding + kLeastSlack * (terms + at.rounding) + kTiny;
  at.size = terms + margin;
  Range ends{std::max(a.low, b.low), std::max(a.high, b.high)};
  const bool is_exact = layer.is_max && layer.deviation.empty() && roundings == 0;
  ends = is_exact ? or_flushed(ends)
                  : Range{ends.low - margin, ends.high + 0.7 * layer.is_log_sum + margin};
  return {std::max(ends.low, b.low + gap.low - margin),
          std::min(ends.high, b.high + gap.high + margin)};
}

}  // namespace

bool Relaxation::enclose_sparse(std::size_t k, bool inherit) {
  const Layer& layer = network_.nodes[k];
  bool finite = true;
  for (std::size_t j = 0; j < layer.outputs; ++j) {
    Neuron& at = neurons_[layer.first + j];
    Range sum{};
    if (layer.is_twin) {
      sum = layer.theirs.image(read_by(layer, j, 0).low, read_by(layer, j, 0).high);
      at.rounding = 0;
      at.size = 2 * std::max(-sum.low, sum.high) + kTiny;
    } else {
      sum = (layer.is_max || layer.is_log_sum ? enclose_maximum : enclose_sum)(layer, j, values_,
                                                                               layer.rounds, at);
    }
    at.low = std::max(inherit ? at.low : kMinusInfinity, sum.low);
    at.high = std::min(inherit ? at.high : kInfinity, sum.high);
    at.size += layer.activation.offset;
    finite = finite && at.size < layer.most;
  }
  if (layer.has_planes()) linearise(k);
  return finite;
}

Range Relaxation::range_of(std::size_t value) const {
  if (value < low_.size()) return {low_[value], high_[value]};
  const std::size_t neuron = value - low_.size(), k = network_.node_of(neuron);
  const Neuron& at = neurons_[neuron];
  if (at.under == 0 && at.over == 0 && at.gap == 0) return {at.under_at, at.over_at};
  return network_.nodes[k].activation.image(at.low, at.high);
}

// The plane that touches a product in the middle of the ranges of its factors.
void Relaxation::linearise(std::size_t k) const {
  const Layer& layer = network_.nodes[k];
  if (layer.is_twin) return linearise_twins(k);
  planes_[k].resize(layer.columns.size());
  for (std::size_t j = 0; j < layer.outputs; ++j) {
    const Range x = range_of(layer.columns[2 * j]), y = range_of(layer.columns[2 * j + 1]);
    const double p = planes_[k][2 * j + 1] = (x.low + x.high) / 2;
    const double q = planes_[k][2 * j] = (y.low + y.high) / 2;
    bias_[layer.first + j] = -p * q;
    remainder_[layer.first + j] = (x.high - p) * (y.high - q);
  }
}

void Relaxation::linearise() const {
  for (std::size_t k = 0; network_.folds && k < network_.nodes.size(); ++k) {
    if (network_.nodes[k].has_planes() && !is_fixed(k)) linearise(k);
  }
}

// Where both factors vary, each gets linear bounds, if it has had none.
void Relaxation::settle_factors(std::size_t k) {
  const Columns& columns = network_.nodes[k].columns;
  const auto varies = [&](std::size_t term) {
    const auto [low, high] = values_[columns[term]];
    return high - low > 0x1p-14 * std::max(-low, high);
  };
  Rows wanted;
  for (std::size_t term = 0; term < columns.size(); ++term) {
    if (columns[term] >= low_.size() && varies(term ^ 1) && varies(term))
      wanted.push_back(columns[term] - low_.size());
  }
  std::sort(wanted.begin(), wanted.end());
  wanted.erase(std::unique(wanted.begin(), wanted.end()), wanted.end());
  for (auto neuron = wanted.begin(); neuron != wanted.end();) {
    const std::size_t from = network_.node_of(*neuron);
    const Layer& layer = network_.nodes[from];
    open_.clear();
    for (; neuron != wanted.end() && network_.node_of(*neuron) == from; ++neuron) {
      const Neuron& at = neurons_[*neuron];
      if (!is_fixed(from) && !layer.activation.bends(at.low, at.high))
        open_.push_back(*neuron - layer.first);
    }
    settle_open(from);
    for (const std::size_t j : open_) {
      const Neuron& at = neurons_[layer.first + j];
      values_[low_.size() + layer.first + j] = layer.activation.image(at.low, at.high);
    }
  }
}

void Relaxation::score_inputs_of_factors(std::size_t neuron, double loss, double* scores) const {
  const Layer& layer = network_.nodes[network_.node_of(neuron)];
  for (const std::size_t term : {2 * (neuron - layer.first), 2 * (neuron - layer.first) + 1}) {
    const std::size_t value = layer.columns[term];
    if (value < low_.size()) {
      scores[value] += loss / 2;
    } else {
      score_inputs_of(value - low_.size(), loss / 2, scores);
    }
  }
}

}  // namespace search
