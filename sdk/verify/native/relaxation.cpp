#include "relaxation.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace search {
namespace {

void relax(const Activation& act, Neuron& at) {
  const double low = at.low, high = at.high;
  if (act.curves()) {
    const Range slopes = act.smooth->line_slopes(low, high);
    at.under = slopes.low;
    at.over = slopes.high;
    at.under_at = act.least(low, high, 1, at.under);
    at.over_at = -act.least(low, high, -1, -at.over);
    const double between = (at.over - at.under) * (low + high) / 2 + at.over_at - at.under_at;
    at.gap = std::max(between - 2 * act.error, 0.0) + kTiny;
    return;
  }
  if (!act.bends(low, high) || !(low < high)) {
    at.under = at.over = act.steady_slope(low, high);
    at.under_at = at.over_at = act.clips() && at.over == 0 ? act(low) : 0;
    at.gap = 0;
    return;
  }
  at.under = at.over = (act(high) - act(low)) / (high - low);
  at.over_at = -act.least(low, high, -1, -at.over);
  at.gap = at.over_at - act.least(low, high, 1, at.over) + kTiny;
  if (!act.clips()) {
    const double lean = std::clamp(0.5 + 8 * (high / (high - low) - 0.5), 0.0, 1.0);
    at.under = act.leak + (1 - act.leak) * lean;
  }
  at.under_at = act.clips() ? act.least(low, high, 1, at.under) : 0;
}

constexpr std::size_t kNoSlot = SIZE_MAX;
constexpr std::size_t kTogether = 6;  // Columns whose sums stay in registers.

}  // namespace

Relaxation::Relaxation(const Network& network)
    : network_(network),
      low_(network.inputs()),
      high_(network.inputs()),
      values_(network.values()),
      live_(network.nodes.size() + 1),
      slots_(network.values()),
      first_slot_(network.nodes.size() + 1),
      columns_(network.nodes.size()),
      influence_at_(network.neurons()),
      on_sums_(network.widest() + 8),
      on_values_(network.values()),
      first_reads_all_(network.nodes.front().inputs == network.inputs()) {
  live_[0].resize(network.inputs());
  std::iota(live_[0].begin(), live_[0].end(), 0);
  std::copy(live_[0].begin(), live_[0].end(), slots_.begin());
}

// Interval bounds on node k, from those on the values that it reads.
SEARCH_VECTORISED bool Relaxation::enclose(std::size_t k, bool inherit) {
  const Layer& layer = network_.nodes[k];
  const std::size_t width = layer.outputs;
  sums_.assign(3 * width, 0);
  double* __restrict middle = sums_.data();
  double* __restrict radius = middle + width;
  double* __restrict size = radius + width;
  double total_reach = 0;
  std::vector<Column>& columns = columns_[k];
  columns.resize(layer.inputs);
  std::size_t index = 0, lives = 0;
  for (const auto& [start, count] : layer.sources) {
    for (std::size_t value = start; value < start + count; ++value) {
      columns[lives] = {&layer.transposed[index++ * width], value, slots_[value]};
      lives += slots_[value] != kNoSlot;
    }
  }
  columns.resize(lives);
  for (const auto& [weights, value, slot] : columns) {
    const auto [from, to] = values_[value];
    const double at = (from + to) / 2, half = (to - from) / 2;
    const double reach = std::max(std::abs(from), std::abs(to));
    total_reach += reach;
    const double* __restrict column = weights;
    for (std::size_t j = 0; j < width; ++j) {
      middle[j] += column[j] * at;
      radius[j] += std::abs(column[j]) * half;
      size[j] += std::abs(column[j]) * reach;
    }
  }
  // A repeated column only writes the same sums again.
  while (columns.size() % kTogether != 0) columns.push_back(columns.back());
  bool finite = true;
  for (std::size_t j = 0; j < width; ++j) {
    Neuron& at = neurons_[layer.first + j];
    const double terms = (size[j] + std::abs(layer.bias[j])) * (1 + kLeastSlack) + kTiny;
    const double flushed = layer.flush[j] + 0x1p-120 * total_reach;
    at.rounding = network_.rounds ? layer.relative_rounding * terms + flushed : layer.dropped;
    if (!layer.deviation.empty()) {
      const double share = layer.deviation[2 * j], amount = layer.deviation[2 * j + 1];
      at.rounding = std::max(at.rounding, (share * terms + amount) * (1 + kLeastSlack) + flushed);
    }
    const double margin = at.rounding + kLeastSlack * (terms + at.rounding) + kTiny;
    const double centre = middle[j] + layer.bias[j], reach = radius[j] + margin;
    at.low = std::max(inherit ? at.low : kMinusInfinity, centre - reach);
    at.high = std::min(inherit ? at.high : kInfinity, centre + reach);
    at.size = terms + margin + layer.activation.offset;
    finite = finite && at.size < layer.most;
  }
  return finite;
}

// Linear bounds on both ends of up to four sums of layer k, one in each of eight lanes.
SEARCH_VECTORISED void Relaxation::settle_four(std::size_t k, const std::size_t* which,
                                               std::size_t count) {
  using Mask = std::int64_t __attribute__((vector_size(64)));
  Lanes *multiple = on_sums_.data(), *on_values = on_values_.data();
  const std::size_t *rows = which, asked = count;
  for (std::size_t n = 0; n < count; ++n) {
    multiple[n].all = Eight{};
    multiple[n].all[2 * n] = 1;
    multiple[n].all[2 * n + 1] = -1;
  }
  Eight constant{}, size{};
  for (std::size_t step = k + 1; step-- > 0;) {
    const Layer& layer = network_.nodes[step];
    const Neuron* const own = &neurons_[layer.first];
    for (std::size_t n = 0; n < count; ++n) {
      const Neuron& at = own[rows[n]];
      const Eight magnitude = (Eight)((Mask)multiple[n].all & INT64_MAX);
      constant += multiple[n].all * layer.bias[rows[n]] - magnitude * at.rounding;
      size += magnitude * (2 * at.size);
    }
    const Column *at_column = columns_[step].data(), *end = at_column + columns_[step].size();
    for (; at_column != end; at_column += kTogether) {
      Eight total[kTogether];
      const double* column[kTogether];
      for (std::size_t b = 0; b < kTogether; ++b) {
        total[b] = on_values[at_column[b].slot].all;
        column[b] = at_column[b].weights;
      }
      for (std::size_t n = 0; n < count; ++n) {
        for (std::size_t b = 0; b < kTogether; ++b)
          total[b] += multiple[n].all * column[b][rows[n]];
      }
      for (std::size_t b = 0; b < kTogether; ++b) on_values[at_column[b].slot].all = total[b];
    }
    Lanes* const earlier = on_values + first_slot_[step];
    const Neuron* const before = &neurons_[network_.nodes[step - (step > 0)].first];
    rows = live_[step].data();
    count = live_[step].size();
    for (std::size_t n = 0; n < count; ++n) {
      const Eight magnitude = (Eight)((Mask)earlier[n].all & INT64_MAX);
      const Eight up = earlier[n].all * 0.5 + magnitude * 0.5, down = earlier[n].all - up;
      if (step == 0) {
        constant += up * low_[n] + down * high_[n];
        size += magnitude * std::max(-low_[n], high_[n]);
      } else {
        const Neuron& at = before[rows[n]];
        constant += up * at.under_at + down * at.over_at;
        size += magnitude * (2 * at.size);
        multiple[n].all = up * at.under + down * at.over;
        earlier[n].all = Eight{};
      }
    }
  }
  const Eight least = constant - (size * network_.range_slack + kTiny);
  for (std::size_t n = 0; n < asked; ++n) {
    const std::size_t neuron = network_.nodes[k].first + which[n];
    neurons_[neuron].low = std::max(neurons_[neuron].low, least[2 * n]);
    neurons_[neuron].high = std::min(neurons_[neuron].high, -least[2 * n + 1]);
    influence_at_[neuron] = influence_.size();
    for (std::size_t i = 0; i < count; ++i) {
      influence_.push_back(std::abs(on_values[i].all[2 * n]) +
                           std::abs(on_values[i].all[2 * n + 1]));
    }
  }
  std::fill_n(on_values, count, Lanes{});
}

bool Relaxation::settle(std::size_t k) {
  const Layer& layer = network_.nodes[k];
  Neuron* neurons = &neurons_[layer.first];
  open_.clear();
  for (std::size_t j = 0; j < layer.outputs; ++j) {
    if (layer.activation.bends(neurons[j].low, neurons[j].high)) open_.push_back(j);
  }
  for (std::size_t n = 0; (k > 0 || !first_reads_all_) && n < open_.size(); n += 4) {
    if (n % 32 == 28 && network_.out_of_time()) return false;
    settle_four(k, &open_[n], std::min<std::size_t>(open_.size() - n, 4));
  }
  live_[k + 1].clear();
  first_slot_[k + 1] = first_slot_[k] + live_[k].size();
  for (std::size_t j = 0, value = low_.size() + layer.first; j < layer.outputs; ++j, ++value) {
    relax(layer.activation, neurons[j]);
    slots_[value] = kNoSlot;
    if (neurons[j].over == 0 && neurons[j].over_at == 0) continue;
    values_[value] = layer.activation.image(neurons[j].low, neurons[j].high);
    slots_[value] = first_slot_[k + 1] + live_[k + 1].size();
    live_[k + 1].push_back(j);
  }
  return true;
}

void Relaxation::move_to(const double* low, const double* high) {
  network_.centre_box(low, high, low_.data(), high_.data());
}

bool Relaxation::enter(const double* low, const double* high) {
  neurons_.clear();
  return refresh(low, high);
}

bool Relaxation::refresh(const double* low, const double* high) {
  const bool inherit = !neurons_.empty();
  neurons_.resize(network_.neurons());
  move_to(low, high);
  influence_.clear();
  for (std::size_t i = 0; i < low_.size(); ++i) values_[i] = {low_[i], high_[i]};
  for (std::size_t k = 0; k < network_.nodes.size(); ++k) {
    if (!enclose(k, inherit) || !settle(k)) {
      neurons_.clear();
      return false;
    }
  }
  return true;
}

void Relaxation::restrict_sum(std::size_t neuron, double low, double high) {
  Neuron& at = neurons_[neuron];
  at.low = std::max(at.low, low);
  at.high = std::min(at.high, high);
  relax(network_.nodes[network_.node_of(neuron)].activation, at);
}

SEARCH_VECTORISED void Relaxation::bound(const double* row, Line& line, const Choice* choice,
                                         Hints* hints, std::size_t sums_of) {
  const std::size_t top = std::min(sums_of, network_.nodes.size() - 1);
  multiples_.assign(network_.values(), 0);
  double* const on_neurons = &multiples_[low_.size()];
  std::copy_n(row, network_.nodes[top].outputs, on_neurons + network_.nodes[top].first);
  if (hints != nullptr) hints->clear();
  double constant = 0, size = 0, noise = 0;
  for (std::size_t step = top + 1; step-- > 0;) {
    const Layer& layer = network_.nodes[step];
    row_.assign(layer.inputs, 0);
    double* __restrict next = row_.data();
    for (std::size_t j = 0; j < layer.outputs; ++j) {
      const std::size_t neuron = layer.first + j;
      const Neuron& at = neurons_[neuron];
      const double c = on_neurons[neuron];
      double m = c;
      if (step != sums_of) {
        double slope = c > 0 ? at.under : at.over, shift = 0;
        bool hinted = false;
        if (choice != nullptr) {
          const auto number = static_cast<std::int32_t>(neuron);
          const float own = (c > 0 ? choice->under : choice->over)[neuron];
          if (c != 0 && own >= 0 && std::abs(own - slope) > 1e-4) {
            slope = hints->emplace_back(-1 - number, own).second;
            hinted = true;
          }
          if (std::abs(choice->shift[neuron]) > 0) {
            shift = hints->emplace_back(number, std::clamp(choice->shift[neuron], -1e30F, 1e30F))
                        .second;
            hinted = true;
          }
        }
        m = c * slope + shift;
        if (hinted) {
          constant += layer.activation.least(at.low, at.high, c, m);
        } else {
          constant += c * (c > 0 ? at.under_at : at.over_at);
        }
        const double error = std::abs(c) * layer.activation.error;  // Moves it to the noise.
        constant += error;
        noise += error;
      }
      size += (std::abs(c) + 2 * std::abs(m)) * at.size;
      if (m == 0) continue;
      noise += std::abs(m) * at.rounding;
      constant += m * layer.bias[j];
      const double* __restrict weights = &layer.weight[j * layer.inputs];
      for (std::size_t i = 0; i < layer.inputs; ++i) next[i] += m * weights[i];
    }
    layer.scatter(row_.data(), multiples_.data());
  }
  line.slope.assign(multiples_.data(), on_neurons);
  line.weight.assign(on_neurons, on_neurons + network_.neurons());
  for (std::size_t i = 0; i < low_.size(); ++i) {
    constant += line.slope[i] * (line.slope[i] > 0 ? low_[i] : high_[i]);
    size += std::abs(line.slope[i]) * std::max(-low_[i], high_[i]);
  }
  line.noise = noise + (sums_of == top ? network_.range_slack : network_.slack()) * size + kTiny;
  line.least = constant - line.noise;
  if (!std::isfinite(line.least)) line.least = -kInfinity;
}

void Relaxation::score_inputs_of(std::size_t neuron, double loss, double* scores) const {
  const std::size_t inputs = low_.size();
  const Layer& first = network_.nodes.front();
  const double* influence = first_reads_all_ && neuron < first.outputs
                                ? &first.weight[neuron * inputs]
                                : &influence_[influence_at_[neuron]];
  double total = kTiny;
  for (std::size_t i = 0; i < inputs; ++i) total += std::abs(influence[i]) * width(i);
  for (std::size_t i = 0; i < inputs; ++i)
    scores[i] += loss * (std::abs(influence[i]) * width(i) / total);
}

void Relaxation::score_inputs(const Line& line, double* scores) const {
  for (std::size_t neuron = 0; neuron < neurons_.size(); ++neuron) {
    const double loss = std::abs(line.weight[neuron]) * neurons_[neuron].gap;
    if (loss > 0) score_inputs_of(neuron, loss, scores);
  }
}

}  // namespace search
