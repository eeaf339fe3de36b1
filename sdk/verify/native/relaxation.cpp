#include "relaxation.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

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
    at.gap = std::max(between - 2 * act.error_over(low, high), 0.0) + kTiny;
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

template <std::size_t Bytes>
struct Vector;
template <>
struct Vector<32> {
  using Lanes = double __attribute__((vector_size(32), aligned(8)));
  using Mask = std::int64_t __attribute__((vector_size(32)));
};
template <>
struct Vector<64> {
  using Lanes = double __attribute__((vector_size(64), aligned(8)));
  using Mask = std::int64_t __attribute__((vector_size(64)));
};

constexpr std::size_t kTogether = 8;  // Columns whose sums stay in registers.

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
      by_curves_(4 * network.inputs()),
      in_play_(network.widest() + 8),
      on_sums_(8 * (network.widest() + 8)),
      on_values_(8 * network.values()),
      marks_(network.values() / 64 + 2),
      planes_(network.nodes.size()),
      remainder_(network.neurons()),
      fixed_(network.nodes.size()),
      first_reads_all_(!network.folds && network.nodes.front().inputs == network.inputs()) {
  for (const Layer& layer : network.nodes) {
    bias_.insert(bias_.end(), layer.bias.begin(), layer.bias.end());
  }
  live_[0].resize(network.inputs());
  std::iota(live_[0].begin(), live_[0].end(), 0);
  std::copy(live_[0].begin(), live_[0].end(), slots_.begin());
  wide_ = live_[0];
}

// Those that dense node k reads, and that are not always 0. Returns how many there are.
std::size_t Relaxation::note_columns(std::size_t k) {
  const Layer& layer = network_.nodes[k];
  std::vector<Column>& columns = columns_[k];
  columns.resize(layer.inputs);
  std::size_t index = 0, lives = 0;
  for (const auto& [start, count] : layer.sources) {
    for (std::size_t value = start; value < start + count; ++value) {
      columns[lives] = {&layer.transposed[index++ * layer.outputs], value, slots_[value]};
      lives += slots_[value] != kNoSlot;
    }
  }
  columns.resize(lives);
  // A repeated column only writes the same sums again.
  while (columns.size() % kTogether != 0) columns.push_back(columns.back());
  return lives;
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
  const std::size_t lives = note_columns(k);
  for (std::size_t n = 0; n < lives; ++n) {
    const auto& [weights, value, slot] = columns_[k][n];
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
  bool finite = true;
  for (std::size_t j = 0; j < width; ++j) {
    Neuron& at = neurons_[layer.first + j];
    const double terms = (size[j] + std::abs(layer.bias[j])) * (1 + kLeastSlack) + kTiny;
    const double flushed = layer.flush[j] + 0x1p-120 * total_reach;
    at.rounding = layer.rounds ? layer.relative_rounding * terms + flushed : layer.dropped;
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

// Linear bounds on both ends of some sums of layer k, one in each lane.
template <std::size_t Bytes>
[[gnu::always_inline]] inline void Relaxation::settle_some(std::size_t k, const std::size_t* which,
                                                           std::size_t count) {
  using Lanes = typename Vector<Bytes>::Lanes;
  using Mask = typename Vector<Bytes>::Mask;
  auto* const multiple = reinterpret_cast<Lanes*>(on_sums_.data());
  auto* const on_values = reinterpret_cast<Lanes*>(on_values_.data());
  const std::size_t *rows = which, asked = count;
  for (std::size_t n = 0; n < count; ++n) {
    multiple[n] = Lanes{};
    multiple[n][2 * n] = 1;
    multiple[n][2 * n + 1] = -1;
  }
  const auto mark = [&](std::size_t slot) { marks_[slot / 64] |= std::uint64_t{1} << slot % 64; };
  Lanes constant{}, size{};
  for (std::size_t step = k + 1; step-- > 0;) {
    if (count == 0 && reached_[step] == 0) continue;
    const Layer& layer = network_.nodes[step];
    const Neuron* const own = &neurons_[layer.first];
    for (std::size_t n = 0; n < count; ++n) {
      const Neuron& at = own[rows[n]];
      const Lanes magnitude = (Lanes)((Mask)multiple[n] & INT64_MAX);
      const std::size_t neuron = layer.first + rows[n];
      constant += multiple[n] * bias_[neuron] - magnitude * (at.rounding + remainder_[neuron]);
      size += magnitude * (2 * at.size);
    }
    const double* const weight = weights(step).data();
    for (std::size_t n = 0; n < count && !layer.is_dense(); ++n) {
      for (std::size_t term = rows[n] * layer.inputs, left = layer.inputs; left > 0;
           ++term, --left) {
        const std::size_t slot = slots_[layer.columns[term]];
        if (slot == kNoSlot) continue;
        on_values[slot] += multiple[n] * weight[term];
        mark(slot);
      }
    }
    for (std::size_t n = 0; network_.folds && count > 0 && n < columns_[step].size(); ++n)
      mark(columns_[step][n].slot);
    const Column *at_column = columns_[step].data(), *end = at_column + columns_[step].size();
    for (; count > 0 && at_column != end; at_column += kTogether) {
      Lanes total[kTogether];
      const double* column[kTogether];
      for (std::size_t b = 0; b < kTogether; ++b) {
        total[b] = on_values[at_column[b].slot];
        column[b] = at_column[b].weights;
      }
      for (std::size_t n = 0; n < count; ++n) {
        for (std::size_t b = 0; b < kTogether; ++b) total[b] += multiple[n] * column[b][rows[n]];
      }
      for (std::size_t b = 0; b < kTogether; ++b) on_values[at_column[b].slot] = total[b];
    }
    Lanes* const earlier = on_values + first_slot_[step];
    const Neuron* const before = &neurons_[network_.nodes[step - (step > 0)].first];
    const Rows& live = live_[step];
    const bool goes_on = step > 0 && !is_fixed(step - 1), folds = network_.folds;
    if (goes_on && network_.nodes[step - 1].is_polyline && !live.empty() && reached_[step] != 0) {
      for (std::size_t n = 0; n < asked; ++n) {
        const double factor = std::abs(earlier[0][2 * n]) + std::abs(earlier[0][2 * n + 1]);
        score_inputs_of(network_.nodes[step - 1].first, factor * before->gap,
                        &by_curves_[n * low_.size()]);
      }
    }
    std::size_t* const playing = in_play_.data();
    rows = playing;
    count = 0;
    const std::size_t first = first_slot_[step], lives = reached_[step] != 0 ? live.size() : 0;
    const auto from = [&](std::size_t n) {
      return folds ? next_mark(first + n, first + lives) - first : n;
    };
    for (std::size_t n = from(0); n < lives; n = from(n + 1)) {
      const Mask bits = (Mask)earlier[n] & INT64_MAX;
      std::int64_t any = 0;
      for (std::size_t lane = 0; lane < Bytes / 8; ++lane) any |= bits[lane];
      if (folds && any == 0) continue;
      const auto magnitude = (Lanes)bits;
      const Lanes up = earlier[n] * 0.5 + magnitude * 0.5, down = earlier[n] - up;
      if (step == 0) {
        constant += up * low_[n] + down * high_[n];
        size += magnitude * std::max(-low_[n], high_[n]);
      } else {
        const Neuron& at = before[live[n]];
        constant += up * at.under_at + down * at.over_at;
        size += magnitude * (2 * at.value_size);
        multiple[count] = up * at.under + down * at.over;
        playing[count] = live[n];
        count += goes_on;
        earlier[n] = Lanes{};
      }
    }
  }
  count = low_.size();
  const Lanes least = constant - (size * network_.range_slack + kTiny);
  for (std::size_t n = 0; n < asked; ++n) {
    const std::size_t neuron = network_.nodes[k].first + which[n];
    neurons_[neuron].low = std::max(neurons_[neuron].low, least[2 * n]);
    neurons_[neuron].high = std::min(neurons_[neuron].high, -least[2 * n + 1]);
    influence_at_[neuron] = influence_.size();
    for (const std::size_t i : wide_) {
      const double lost = std::exchange(by_curves_[n * low_.size() + i], 0);
      influence_.push_back(std::abs(on_values[i][2 * n]) + std::abs(on_values[i][2 * n + 1]) +
                           (lost > 0 ? lost / width(i) : 0));
    }
  }
  std::fill_n(on_values_.data(), count * Bytes / 8, 0.0);
  if (network_.folds) std::fill_n(marks_.data(), first_slot_[k] / 64 + live_[k].size() / 64 + 2, 0);
}

// A vector that is wider than the CPU's would live in memory.
SEARCH_VECTORISED void Relaxation::settle_four(std::size_t k, const std::size_t* which,
                                               std::size_t count) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512f")) return settle_some<64>(k, which, count);
#endif
  for (std::size_t n = 0; n < count; n += 2)
    settle_some<32>(k, which + n, std::min<std::size_t>(count - n, 2));
}

bool Relaxation::settle_open(std::size_t k) {
  reached_.assign(k + 2, 0);
  reached_[k + 1] = 1;
  for (std::size_t step = k + 1; !open_.empty() && step-- > 0;) {
    if (reached_[step + 1] == 0 || is_fixed(step)) continue;
    for (const std::size_t origin : network_.nodes[step].origins) reached_[origin] = 1;
  }
  for (std::size_t n = 0; (k > 0 || !first_reads_all_) && n < open_.size(); n += 4) {
    if (n % 32 == 28 && network_.out_of_time()) return false;
    settle_four(k, &open_[n], std::min<std::size_t>(open_.size() - n, 4));
  }
  return true;
}

bool Relaxation::settle(std::size_t k) {
  const Layer& layer = network_.nodes[k];
  const Activation& act = layer.activation;
  Neuron* neurons = &neurons_[layer.first];
  const bool fixed = is_fixed(k);
  open_.clear();
  for (std::size_t j = 0; j < layer.outputs && !fixed; ++j) {
    if (layer.is_apart ? is_open_pair(layer, j) : act.bends(neurons[j].low, neurons[j].high))
      open_.push_back(j);
  }
  if (!settle_open(k)) return false;
  live_[k + 1].clear();
  first_slot_[k + 1] = first_slot_[k] + live_[k].size();
  for (std::size_t j = 0, value = low_.size() + layer.first; j < layer.outputs; ++j, ++value) {
    Neuron& at = neurons[j];
    const auto [least, most] = values_[value] = act.image(at.low, at.high);
    at.value_size = act.unit > 0 ? std::max(-least, most) + act.unit : at.size;
    if (!(at.value_size < layer.most)) return false;
    if (fixed) {
      at.under = at.over = at.gap = 0;
      at.under_at = least;
      at.over_at = most;
    } else {
      relax(act, at);
    }
    const bool is_dead = least == 0 && most == 0;
    slots_[value] = is_dead ? kNoSlot : first_slot_[k + 1] + live_[k + 1].size();
    if (!is_dead) live_[k + 1].push_back(j);
  }
  return true;
}

void Relaxation::move_to(const double* low, const double* high) {
  network_.centre_box(low, high, low_.data(), high_.data());
  if (!network_.folds) return;
  const auto varies = [&](std::size_t i) {
    return i < low_.size() && width(i) > 0x1p-40 * std::max(-low_[i], high_[i]) + 0x1p-120;
  };
  wide_.clear();
  for (std::size_t i = 0; i < low_.size(); ++i) {
    if (varies(i)) wide_.push_back(i);
  }
  const auto some_vary = [&](const std::pair<std::size_t, std::size_t>& span) {
    const auto found = std::lower_bound(wide_.begin(), wide_.end(), span.first);
    return found != wide_.end() && *found < span.first + span.second;
  };
  feeds_.assign(fixed_.size() + 1, 0);
  feeds_.back() = 1;
  for (std::size_t k = 0; k < fixed_.size(); ++k) {
    const Layer& layer = network_.nodes[k];
    bool moves =
        wide_.empty() || std::any_of(layer.sources.begin(), layer.sources.end(), some_vary);
    for (const std::size_t origin : layer.origins) {
      moves =
          moves || (origin > 0 ? !is_fixed(origin - 1)
                               : std::any_of(layer.columns.begin(), layer.columns.end(), varies));
    }
    fixed_[k] = moves ? 0 : 1;
    for (const std::size_t origin : layer.origins) feeds_[origin] = moves ? '\1' : feeds_[origin];
  }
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
  if (network_.folds) std::fill(influence_at_.begin(), influence_at_.end(), kNoSlot);
  for (std::size_t i = 0; i < low_.size(); ++i) values_[i] = {low_[i], high_[i]};
  bool keeps = inherit;
  for (std::size_t k = 0; network_.folds && k < network_.nodes.size(); ++k) {
    const bool was_fixed = std::exchange(neurons_[network_.nodes[k].first].is_fixed, is_fixed(k));
    keeps = keeps && (was_fixed || !is_fixed(k));
  }
  for (std::size_t k = 0; k < network_.nodes.size(); ++k) {
    const Layer& layer = network_.nodes[latest_node_ = k];
    if (keeps && is_aside(k)) {
      live_[k + 1].clear();
      first_slot_[k + 1] = first_slot_[k] + live_[k].size();
      continue;
    }
    if (layer.is_product() && !is_fixed(k)) settle_factors(k);
    const bool enclosed = (keeps && is_fixed(k)) ||
                          (layer.is_dense() ? enclose(k, inherit) : enclose_sparse(k, inherit));
    if (!enclosed || !settle(k)) {
      neurons_.clear();
      return false;
    }
  }
  return true;
}

void Relaxation::keep_side(std::size_t neuron, bool below, double cut) {
  Neuron& at = neurons_[neuron];
  if (below) at.high = std::min(at.high, cut);
  if (!below) at.low = std::max(at.low, cut);
  relax(network_.nodes[network_.node_of(neuron)].activation, at);
}

SEARCH_VECTORISED void Relaxation::bound(const double* row, Line& line, const Choice* choice,
                                         Hints* hints, std::size_t sums_of) {
  const std::size_t top = std::min(sums_of, network_.nodes.size() - 1);
  linearise();
  multiples_.assign(network_.values(), 0);
  double* const on_neurons = &multiples_[low_.size()];
  std::copy_n(row, network_.nodes[top].outputs, on_neurons + network_.nodes[top].first);
  if (hints != nullptr) hints->clear();
  double constant = 0, size = 0, noise = 0;
  for (std::size_t step = top + 1; step-- > 0;) {
    if (is_aside(step)) continue;
    const Layer& layer = network_.nodes[step];
    row_.assign(layer.inputs, 0);
    double* __restrict next = row_.data();
    const double* const all_weights = weights(step).data();
    for (std::size_t j = 0; j < layer.outputs; ++j) {
      const std::size_t neuron = layer.first + j;
      const Neuron& at = neurons_[neuron];
      const double c = on_neurons[neuron];
      if (c == 0 && (choice == nullptr || choice->shift[neuron] == 0)) continue;
      double m = c;
      if (step != sums_of) {
        double slope = c > 0 ? at.under : at.over, shift = 0;
        bool hinted = false;
        const double scale = layer.activation.unit > 0 ? std::abs(slope) : 1;
        if (choice != nullptr) {
          const auto number = static_cast<std::int32_t>(neuron);
          const float own = (c > 0 ? choice->under : choice->over)[neuron];
          if (c != 0 && std::isfinite(own) && std::abs(own - slope) > 1e-4 * scale) {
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
      size += std::abs(c) * (step != sums_of ? at.value_size : at.size) + 2 * std::abs(m) * at.size;
      if (m == 0) continue;
      noise += std::abs(m) * at.rounding;
      constant += m * bias_[neuron] - std::abs(m) * remainder_[neuron];
      const double* __restrict own = all_weights + j * layer.inputs;
      if (layer.is_dense()) {
        for (std::size_t i = 0; i < layer.inputs; ++i) next[i] += m * own[i];
      } else {
        const std::uint32_t* const columns = &layer.columns[j * layer.inputs];
        for (std::size_t i = 0; i < layer.inputs; ++i) multiples_[columns[i]] += m * own[i];
      }
    }
    layer.scatter(row_.data(), multiples_.data());
  }
  line.slope.assign(multiples_.data(), on_neurons);
  line.weight.assign(on_neurons, on_neurons + network_.neurons());
  for (std::size_t i = 0; i < low_.size(); ++i) {
    constant += line.slope[i] * (line.slope[i] > 0 ? low_[i] : high_[i]);
    size += std::abs(line.slope[i]) * std::max(-low_[i], high_[i]);
  }
  line.noise = noise + network_.slack() * size + kTiny;
  line.least = constant - line.noise;
  if (!std::isfinite(line.least)) line.least = -kInfinity;
}

void Relaxation::score_inputs_of(std::size_t neuron, double loss, double* scores) const {
  const std::size_t inputs = low_.size();
  if (influence_at_[neuron] == kNoSlot) return;
  const Layer& first = network_.nodes.front();
  const double* influence = first_reads_all_ && neuron < first.outputs
                                ? &first.weight[neuron * inputs]
                                : influence_.data() + influence_at_[neuron];
  double total = kTiny;
  for (std::size_t n = 0; n < wide_.size(); ++n) total += std::abs(influence[n]) * width(wide_[n]);
  for (std::size_t n = 0; n < wide_.size(); ++n) {
    scores[wide_[n]] += loss * (std::abs(influence[n]) * width(wide_[n]) / total);
  }
}

void Relaxation::score_inputs(const Line& line, double* scores) const {
  for (std::size_t neuron = 0; neuron < network_.neurons(); ++neuron) {
    if (line.weight[neuron] == 0) continue;
    const double loss = std::abs(line.weight[neuron]) * neurons_[neuron].gap;
    const Layer& layer = network_.nodes[network_.node_of(neuron)];
    if (loss > 0 && layer.is_apart) score_inputs_of_pair(neuron, loss, scores);
    if (loss > 0 && !layer.is_apart) score_inputs_of(neuron, loss, scores);
    const double left = std::abs(line.weight[neuron]) * remainder_[neuron];
    if (left > 0 && layer.is_product()) score_inputs_of_factors(neuron, left, scores);
  }
}

}  // namespace search
