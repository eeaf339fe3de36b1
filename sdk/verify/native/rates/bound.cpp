#include "rates/bound.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "exact.h"

namespace search::rates {
namespace {

constexpr double kMaxRate = 0x1p100;

double size_of(const Range& range) { return std::max(-range.low, range.high); }
double least_of(double factor, const Range& range) {
  return std::min(factor * range.low, factor * range.high);
}

double least_with_square(double k, const Range& t, double weight, const Range& rest) {
  if (weight == 0) return least_of(k, t);
  const Range y{t.low - rest.high, t.high - rest.low};
  const double y0 = std::min(std::max(-k / (2 * weight), y.low), y.high);
  return least_of(k, rest) + least_of(k + 2 * weight * y0, y) - weight * y0 * y0;
}

void add_exactly(Range& sum, const Range& a, const Range& b) {
  const auto least = [&](double sign) {
    return std::min({multiply_down(sign * a.low, b.low), multiply_down(sign * a.low, b.high),
                     multiply_down(sign * a.high, b.low), multiply_down(sign * a.high, b.high)});
  };
  sum = {add_down(sum.low, least(1)), -add_down(-sum.high, least(-1))};
}

}  // namespace

Range gates_of(const Activation& act, double low, double high) {
  if (act.curves()) return act.smooth->slopes(low, high);
  if (act.bends(low, high)) return {act.clips() ? 0 : act.leak, 1};
  return {act.steady_slope(low, high), act.steady_slope(low, high)};
}

RateBound::RateBound(const Layout& layout, const Relaxation& relaxation, Numbers factors)
    : layout_(layout),
      relaxation_(relaxation),
      factors_(std::move(factors)),
      gates_(layout.slots()),
      values_(layout.slots()),
      sums_(layout.slots()),
      rests_(layout.slots()) {}

SEARCH_VECTORISED void RateBound::push(const Stage& stage, const std::vector<Range>& values,
                                       std::vector<Rate>& sums) {
  const std::size_t width = stage.width();
  room_.assign(3 * width, 0);
  double* __restrict middles = room_.data();
  double* __restrict radii = middles + width;
  double* __restrict sizes = radii + width;
  for (std::size_t slot = stage.from; slot < stage.to; ++slot) {
    const auto [low, high] = values[slot];
    const double middle = (low + high) / 2, radius = (high - low) / 2, size = std::max(-low, high);
    if (size < 0x1p-700) continue;
    const double* __restrict column = &stage.wide_forwards[(slot - stage.from) * width];
    for (std::size_t j = 0; j < width; ++j) {
      middles[j] += column[j] * middle;
      radii[j] += std::abs(column[j]) * radius;
      sizes[j] += std::abs(column[j]) * size;
    }
  }
  const double slack = layout_.network->slack();
  for (std::size_t j = 0; j < width; ++j) {
    sums[stage.first + j] = {middles[j], radii[j] + slack * sizes[j], sizes[j]};
  }
}

SEARCH_VECTORISED void RateBound::pull(const Stage& stage, Numbers& multiples) const {
  const std::size_t reach = stage.reach();
  double* __restrict earlier = &multiples[stage.from];
  for (std::size_t slot = stage.first; slot < stage.last(); ++slot) {
    const double m = multiples[slot];
    if (m == 0) continue;
    const double* __restrict row = &stage.wide_backwards[(slot - stage.first) * reach];
    for (std::size_t i = 0; i < reach; ++i) earlier[i] += m * row[i];
  }
}

void RateBound::enter(const Move& move) {
  move_ = move;
  std::copy(move.begin(), move.end(), values_.begin());
  for (const Stage& stage : layout_.stages) {
    push(stage, values_, sums_);
    for (std::size_t slot = stage.first; slot < stage.last(); ++slot) {
      const Neuron& at = relaxation_.neurons()[stage.neuron(slot)];
      const auto [least, most] = gates_[slot] = gates_of(stage.layer->activation, at.low, at.high);
      const Range t = sums_[slot].range();
      values_[slot] = {std::min(least_of(least, t), least_of(most, t)),
                       -std::min(least_of(-least, t), least_of(-most, t))};
    }
  }
}

Range RateBound::rate_of_output() const {
  Range total{0, 0};
  for (std::size_t j = 0; j < factors_.size(); ++j) {
    const Range& own = values_[layout_.stages.back().first + j];
    total = {total.low + least_of(factors_[j], own), total.high - least_of(-factors_[j], own)};
  }
  return total;
}

SEARCH_VECTORISED bool RateBound::squares_are_covered(const Multiples& hints) {
  const Stage &stage = layout_.stages[*layout_.squared], &read = layout_.stages[*layout_.centred];
  columns_.clear();
  for (std::size_t slot = read.first; slot < read.last(); ++slot) {
    if (hints.weight[slot] > 0) columns_.push_back(slot);
  }
  const std::size_t n = columns_.size(), stride = (n + 7) / 8 * 8;
  matrix_.assign(n * stride, 0);
  room_.assign(stride * stage.width(), 0);
  std::size_t rows = 0;
  for (std::size_t slot = stage.first; slot < stage.last(); ++slot) {
    if (hints.weight[slot] == 0) continue;
    const double* const row = &stage.wide_backwards[(slot - stage.first) * stage.reach()];
    const double root = std::sqrt(double{hints.weight[slot]});
    double* const own = &room_[rows++ * stride];
    for (std::size_t i = 0; i < n; ++i) own[i] = root * row[columns_[i] - stage.from];
  }
  // Row by row, each of the factor is that of the diagonal less the products of all rows so far.
  using Eight = double __attribute__((vector_size(64), aligned(8), may_alias));
  for (std::size_t i = 0; i < n; ++i) {
    double* const own = &matrix_[i * stride];
    for (std::size_t l = i / 8 * 8; l < stride; l += 8) {
      Eight parts[2] = {};
      const auto take = [&](const Numbers& from, std::size_t row, Eight& part) {
        part -= from[row * stride + i] * *reinterpret_cast<const Eight*>(&from[row * stride + l]);
      };
      for (std::size_t row = 0; row < std::max(rows, i); ++row) {
        if (row < rows) take(room_, row, parts[0]);
        if (row < i) take(matrix_, row, parts[1]);
      }
      *reinterpret_cast<Eight*>(own + l) = parts[0] + parts[1];
    }
    const double pivot = own[i] + hints.weight[columns_[i]] * (1 - 0x1p-18);
    if (!(pivot > 0)) return false;
    const double share = 1 / std::sqrt(pivot);
    for (std::size_t l = i / 8 * 8; l < stride; ++l) own[l] *= share;
  }
  return true;
}

double RateBound::least_with(const Multiples& hints) {
  const Stage* const squared = layout_.squared ? &layout_.stages[*layout_.squared] : nullptr;
  if (squared != nullptr) {
    if (!squares_are_covered(hints)) return kMinusInfinity;
    centred_ = values_;
    for (const std::size_t slot : columns_)
      centred_[slot] = {hints.centre[slot], hints.centre[slot]};
    push(*squared, centred_, rests_);
  }
  on_values_.assign(layout_.slots(), 0);
  on_rates_.assign(layout_.slots(), 0);
  std::copy(factors_.begin(), factors_.end(), &on_rates_[layout_.stages.back().first]);
  double constant = 0, size = 0;
  for (auto stage = layout_.stages.rbegin(); stage != layout_.stages.rend(); ++stage) {
    const Activation& act = stage->layer->activation;
    for (std::size_t slot = stage->first; slot < stage->last(); ++slot) {
      const Neuron& at = relaxation_.neurons()[stage->neuron(slot)];
      const Range t = sums_[slot].range(), gates = gates_[slot];
      const auto hinted = [&](const Floats& given, double multiple) -> double {
        return std::isnan(given[slot]) ? multiple * gates.low : given[slot];
      };
      const double c = on_values_[slot], m = on_values_[slot] = hinted(hints.on_sum, c);
      const double a = on_rates_[slot], n = on_rates_[slot] = hinted(hints.on_rate, a);
      const double v = &*stage == squared ? hints.weight[slot] : 0, u = hints.weight[slot] - v;
      const double p = hints.centre[slot];
      const Range rest = v > 0 ? rests_[slot].range() : Range{0, 0};
      const auto at_gate = [&](double g) {
        const double off = std::max(std::abs(g * t.low - p), std::abs(g * t.high - p));
        return least_with_square(a * g - n, t, v, rest) - u * off * off;
      };
      double least = kInfinity;
      if (act.curves()) {
        least =
            act.least(at.low, at.high, c, m) + std::min(at_gate(gates.low), at_gate(gates.high));
      }
      for (double from = at.low; !act.curves();) {
        const double to = act.bends(from, at.high) ? act.first_bend(from) : at.high;
        const double gap = std::min(c * act(from) - m * from, c * act(to) - m * to);
        least = std::min(least, gap + at_gate(act.steady_slope(from, to)));
        if ((from = to) == at.high) break;
      }
      constant += least + m * stage->layer->bias[slot - stage->first];
      const double steepest = std::max(1.0, size_of(gates)),
                   reach = sums_[slot].size + size_of(rest);
      const double far = steepest * reach + std::abs(p);
      if (!(far < kMaxRate)) return kMinusInfinity;
      size += std::abs(c) * at.value_size + 2 * std::abs(m) * at.size +
              2 * (std::abs(a) * steepest + std::abs(n)) * reach + 3 * v * reach * reach +
              u * far * far;
    }
    pull(*stage, on_values_);
    pull(*stage, on_rates_);
  }
  for (std::size_t i = 0; i < move_.size(); ++i) {
    const Range x{relaxation_.low()[i], relaxation_.high()[i]};
    constant += least_of(on_values_[i], x) + least_of(on_rates_[i], move_[i]);
    size += std::abs(on_values_[i]) * size_of(x) + std::abs(on_rates_[i]) * size_of(move_[i]);
  }
  const double least = constant - layout_.network->slack() * size - 0x1p-500;
  if (!std::isfinite(least)) return kMinusInfinity;
  return least;
}

double RateBound::least_exactly() const {
  std::vector<Range> rates = move_;
  for (const Stage& stage : layout_.stages) {
    const Layer& layer = *stage.layer;
    if (layer.is_max || layer.is_log_sum || layer.activation.curves()) return kMinusInfinity;
    for (std::size_t j = 0; j < layer.outputs; ++j) {
      Range sum{0, 0}, own{0, 0};
      layer.each_term(j, [&](std::size_t value, double weight) {
        add_exactly(sum, {weight, weight}, rates[value]);
      });
      if (!(size_of(sum) < kMaxRate)) return kMinusInfinity;
      add_exactly(own, gates_[stage.first + j], sum);
      rates.push_back(own);
    }
  }
  Range total{0, 0};
  for (std::size_t j = 0, value = rates.size() - factors_.size(); j < factors_.size(); ++j) {
    add_exactly(total, {factors_[j], factors_[j]}, rates[value + j]);
  }
  return total.low;
}

SEARCH_VECTORISED double RateBound::least_at(const Numbers& point) {
  Numbers &values = on_values_, &gates = room_;
  values = point;
  values.resize(layout_.slots());
  gates.resize(layout_.slots());
  for (const Stage& stage : layout_.stages) {
    const std::size_t width = stage.width();
    double* __restrict sums = &values[stage.first];
    for (std::size_t slot = stage.from; slot < stage.to; ++slot) {
      const double h = values[slot];
      const double* __restrict column = &stage.wide_forwards[(slot - stage.from) * width];
      for (std::size_t j = 0; h != 0 && j < width; ++j) sums[j] += column[j] * h;
    }
    for (std::size_t j = 0; j < stage.layer->outputs; ++j) {
      const double z = sums[j] + stage.layer->bias[j];
      gates[stage.first + j] = stage.layer->activation.slope_at(z);
      sums[j] = stage.layer->activation(z);
    }
  }
  on_rates_.assign(layout_.slots(), 0);
  std::copy(factors_.begin(), factors_.end(), &on_rates_[layout_.stages.back().first]);
  for (auto stage = layout_.stages.rbegin(); stage != layout_.stages.rend(); ++stage) {
    for (std::size_t slot = stage->first; slot < stage->last(); ++slot)
      on_rates_[slot] *= gates[slot];
    pull(*stage, on_rates_);
  }
  double least = 0;
  for (std::size_t i = 0; i < move_.size(); ++i) least += least_of(on_rates_[i], move_[i]);
  return least;
}

}  // namespace search::rates
