#include "dual.h"

#include <algorithm>
#include <cmath>

namespace search {

// Relative to the first rate of the slopes.
constexpr float kMultiplierRate = 8, kMixtureRate = 0.3F, kPlaceRate = 0.25F;
constexpr double kLastRate = 0.15;

// Adam's step, which is about 1 in size. Short memories suit a few dozen steps.
float Dual::Moment::step(float gradient, int number) {
  mean = number == 0 ? gradient : 0.6F * mean + 0.4F * gradient;
  square = number == 0 ? gradient * gradient : 0.9F * square + 0.1F * gradient * gradient;
  return mean / (std::sqrt(square) + 1e-18F);
}

Dual::Dual(const Relaxation& relaxation)
    : relaxation_(relaxation), network_(relaxation.network()), rows_(network_.nodes.size()) {
  planes_.resize(network_.nodes.size());
  for (Floats* each : {&bias_, &under_, &under_at_, &over_, &over_at_, &rounding_, &bend_, &side_,
                       &shift_, &on_sums_, &sum_}) {
    each->resize(network_.neurons() + kPad);
  }
  for (Floats* each : {&on_values_, &value_}) each->resize(network_.values() + kPad);
  for (Floats* each : {&read_, &scratch_}) each->resize(padded(network_.widest()));
  multiple_ = &on_values_[network_.inputs()];
  curved_.resize(network_.neurons());
  layer_scale_.resize(network_.nodes.size());
}

void Dual::prepare() {
  low_.assign(relaxation_.low().begin(), relaxation_.low().end());
  high_.assign(relaxation_.high().begin(), relaxation_.high().end());
  relaxation_.linearise();
  for (std::size_t k = 0; k < planes_.size(); ++k) {
    const Numbers& weights = relaxation_.weights(k);
    if (network_.nodes[k].has_planes()) planes_[k].assign(weights.begin(), weights.end());
  }
  for (std::size_t k = 0; k < planes_.size(); ++k) {
    const Layer& layer = network_.nodes[k];
    for (std::size_t j = 0; j < layer.outputs && !relaxation_.is_aside(k); ++j)
      prepare(layer.first + j);
  }
}

void Dual::prepare(std::size_t neuron) {
  const Neuron& at = relaxation_.neurons()[neuron];
  under_[neuron] = static_cast<float>(at.under);
  under_at_[neuron] = static_cast<float>(at.under_at);
  over_[neuron] = static_cast<float>(at.over);
  over_at_[neuron] = static_cast<float>(at.over_at);
  rounding_[neuron] = static_cast<float>(at.rounding + relaxation_.remainder(neuron));
  bias_[neuron] = static_cast<float>(relaxation_.bias(neuron));
  side_[neuron] = 0;
  if (at.gap == 0) return;
  const Activation& act = network_.nodes[network_.node_of(neuron)].activation;
  if (act.curves()) {
    const auto [under, over] = act.smooth->steepest(at.low, at.high);
    const auto narrow = [](double value) { return static_cast<float>(value); };
    curved_[neuron] = {act.smooth.get(),
                       narrow(at.low),
                       narrow(at.high - at.low),
                       narrow(act(at.low)),
                       narrow(act(at.high)),
                       narrow(under),
                       narrow(act.least(at.low, at.high, 1, under)),
                       narrow(over),
                       narrow(-act.least(at.low, at.high, -1, -over))};
    return;
  }
  bend_[neuron] = static_cast<float>(act.first_bend(at.low));
  // The line under a convex bend can turn about it, and so can the line over a concave one.
  side_[neuron] = at.high <= act.ceiling ? 1.0F : (at.low >= act.floor ? -1.0F : 0.0F);
}

void Dual::turn(const Open& open, float slope) {
  const bool convex = side_[open.neuron] > 0;
  (convex ? under_ : over_)[open.neuron] = slope;
  (convex ? under_at_ : over_at_)[open.neuron] = open.bend * (1 - slope);
}

void Dual::slide(std::size_t neuron, float place) {
  const Curved& own = curved_[neuron];
  const Smooth::Tangent line = own.smooth->tangent(own.low + own.width * place);
  const auto slope = static_cast<float>(line.slope), at = static_cast<float>(line.at);
  // A tangent that is on one side of the curve at both ends is, as a rule, on that side throughout.
  const double first = own.at_low - (line.slope * own.low + line.at);
  const double last = own.at_high - (line.slope * (own.low + own.width) + line.at);
  const double noise = 1e-6 * (std::abs(own.at_low) + std::abs(own.at_high));
  const bool is_finite = std::isfinite(slope) && std::isfinite(at);
  const bool under = is_finite && line.under && std::min(first, last) >= -noise;
  const bool over = is_finite && line.over && std::max(first, last) <= noise;
  under_[neuron] = under ? slope : own.under;
  under_at_[neuron] = under ? at : own.under_at;
  over_[neuron] = over ? slope : own.over;
  over_at_[neuron] = over ? at : own.over_at;
}

SEARCH_VECTORISED double Dual::backward(const Target& target, const Guess& guess) {
  const std::size_t top = std::min(target.sums_of, network_.nodes.size() - 1);
  const std::size_t width = network_.nodes[top].outputs;
  double value = 0;
  std::fill(on_values_.begin(), on_values_.end(), 0.0F);
  for (std::size_t n = 0; n < target.count; ++n) {
    value -= guess.mixture[n] * target.bounds[n];
    for (std::size_t j = 0; j < width; ++j) {
      multiple_[network_.nodes[top].first + j] +=
          static_cast<float>(guess.mixture[n] * target.rows[n * width + j]);
    }
  }
  for (const NeuronSplit& split : guess.splits) {
    if (split.neuron >= network_.nodes[top].first + (top == target.sums_of ? 0 : width)) continue;
    shift_[split.neuron] += split.sign * split.multiplier;
    value -= split.sign * split.multiplier * split.cut;
  }
  for (std::size_t k = top + 1; k-- > 0;) {
    if (relaxation_.is_aside(k)) continue;
    const Layer& layer = network_.nodes[k];
    const std::size_t first = layer.first;
    const bool on_values = k != target.sums_of;
    float* __restrict part = scratch_.data();
    float* __restrict on_sums = &on_sums_[first];
    const float* __restrict multiple = &multiple_[first];
    for (std::size_t j = 0; j < layer.outputs; ++j) {
      const float c = multiple[j], up = std::max(c, 0.0F), down = c - up;
      const float turned = up * under_[first + j] + down * over_[first + j] + shift_[first + j];
      const float gap = up * under_at_[first + j] + down * over_at_[first + j];
      const float m = on_values ? turned : c;
      on_sums[j] = m;
      part[j] = (on_values ? gap : 0) + m * bias_[first + j] - std::abs(m) * rounding_[first + j];
    }
    nonzero_.resize(layer.outputs + 1);
    std::size_t count = 0;
    for (const std::size_t j : rows_[k]) {
      nonzero_[count] = j;
      count += on_sums[j] != 0;
      value += part[j];
    }
    nonzero_.resize(count);
    pass_back(layer, nonzero_, on_sums, planes_[k], read_.data(), on_values_.data());
  }
  for (const NeuronSplit& split : guess.splits) shift_[split.neuron] = 0;
  std::fill(scratch_.begin(), scratch_.end(), 0.0F);
  float total[kPad] = {};
  for (std::size_t i = 0; i < low_.size(); ++i)
    value_[i] = scratch_[i] = on_values_[i] > 0 ? low_[i] : high_[i];
  for (std::size_t i = 0; i < padded(low_.size()); i += kPad) {
    for (std::size_t lane = 0; lane < kPad; ++lane)
      total[lane] += on_values_[i + lane] * scratch_[i + lane];
  }
  for (const float each : total) value += each;
  return value;
}

// Runs the worst corner, which `backward` left in `value_`, through the lines that it used. Each
// sum is then the derivative of the bound by the multiple of that sum.
SEARCH_VECTORISED void Dual::forward(std::size_t top) {
  for (std::size_t k = 0; k <= top; ++k) {
    if (relaxation_.is_aside(k)) continue;
    const Layer& layer = network_.nodes[k];
    const std::size_t first = layer.first;
    if (!relaxation_.is_fixed(k)) {
      pass_forward(layer, rows_[k], value_.data(), planes_[k], &bias_[first], read_.data(),
                   &sum_[first]);
    }
    float* __restrict values = &value_[low_.size() + first];
    for (std::size_t j = 0; j < layer.outputs; ++j) {
      const float z = sum_[first + j];
      const float under = under_[first + j] * z + under_at_[first + j];
      const float over = over_[first + j] * z + over_at_[first + j];
      values[j] = multiple_[first + j] > 0 ? under : over;
    }
  }
}

void Dual::ascend(const Target& target, int step, float rate, Guess& guess) {
  Moment* moment = moments_.data();
  for (const Open& open : open_) {
    const float c = multiple_[open.neuron];
    const float gradient = c * side_[open.neuron] > 0 ? c * (sum_[open.neuron] - open.bend) : 0;
    float& slope = guess.slope[open.neuron];
    const float moved = slope + rate * (moment++)->step(gradient, step);
    if (std::isfinite(moved)) slope = std::clamp(moved, open.least_slope, 1.0F);
    turn(open, slope);
  }
  for (const std::size_t neuron : sliding_) {  // A tangent is best where the sum is.
    float& place = guess.slope[neuron];
    const Curved& own = curved_[neuron];
    const float gradient =
        std::abs(multiple_[neuron]) * (sum_[neuron] - own.low - own.width * place);
    const float moved = place + kPlaceRate * rate * (moment++)->step(gradient, step);
    if (std::isfinite(moved)) place = std::clamp(moved, 0.0F, 1.0F);
    slide(neuron, place);
  }
  for (NeuronSplit& split : guess.splits) {
    const float gradient = split.sign * (sum_[split.neuron] - split.cut);
    const float scale = layer_scale_[network_.node_of(split.neuron)] + 0.3F * split.multiplier;
    const float moved =
        split.multiplier + kMultiplierRate * rate * scale * (moment++)->step(gradient, step);
    if (std::isfinite(moved)) split.multiplier = std::max(moved, 0.0F);
  }
  if (target.count == 1) return;
  const std::size_t width = network_.outputs();
  const float* outputs = &value_[network_.values() - width];
  Numbers margins(target.count);
  double mean = 0, total = 0;
  for (std::size_t n = 0; n < target.count; ++n) {
    margins[n] = -target.bounds[n];
    for (std::size_t j = 0; j < width; ++j) margins[n] += target.rows[n * width + j] * outputs[j];
    if (!target.is_side(n)) mean += guess.mixture[n] * margins[n];
  }
  if (!std::isfinite(mean)) return;
  for (std::size_t n = 0; n < target.count; ++n) {
    const bool is_side = target.is_side(n);
    const float move =
        (moment++)->step(static_cast<float>(margins[n] - (is_side ? 0 : mean)), step);
    if (is_side) {
      const double pace = 0.1 * target.paces[n] + 0.3 * guess.mixture[n];
      if (std::isfinite(move))
        guess.mixture[n] = std::max(guess.mixture[n] + pace * rate * move, 0.0);
      continue;
    }
    if (std::isfinite(move))
      guess.mixture[n] = std::max(guess.mixture[n] + kMixtureRate * rate * move, 1e-9);
    total += guess.mixture[n];
  }
  for (std::size_t n = 0; n < target.count; ++n) guess.mixture[n] /= target.is_side(n) ? 1 : total;
}

double Dual::improve(const Target& target, const Effort& effort, Guess& guess) {
  const std::size_t top = std::min(target.sums_of, network_.nodes.size() - 1);
  guess.slope.resize(network_.neurons(), -1);
  for (std::size_t n = guess.mixture.size(); n < target.count; ++n) {
    guess.mixture.push_back(target.is_side(n) ? 0 : 1 / static_cast<double>(target.count));
  }
  for (const NeuronSplit& split : guess.splits) shift_[split.neuron] = 1;  // Marks them, for now.
  open_.clear();
  sliding_.clear();
  for (std::size_t k = 0; k <= top; ++k) {
    const Layer& layer = network_.nodes[k];
    rows_[k].clear();
    for (std::size_t j = 0; j < layer.outputs && !relaxation_.is_aside(k); ++j) {
      const std::size_t neuron = layer.first + j;
      const bool live = over_[neuron] != 0 || over_at_[neuron] != 0 || under_at_[neuron] != 0 ||
                        shift_[neuron] != 0;
      if (k == target.sums_of ? target.rows[j] != 0 : live || side_[neuron] != 0)
        rows_[k].push_back(j);
      if (layer.activation.curves() && k != target.sums_of &&
          relaxation_.neurons()[neuron].gap > 0) {
        if (guess.slope[neuron] < 0) guess.slope[neuron] = 0.5F;
        slide(sliding_.emplace_back(neuron), guess.slope[neuron]);
      }
      if (side_[neuron] == 0 || k == target.sums_of) continue;
      const auto leak = static_cast<float>(layer.activation.clips() ? 0 : layer.activation.leak);
      const Neuron& at = relaxation_.neurons()[neuron];
      float& slope = guess.slope[neuron];
      if (slope < 0) slope = static_cast<float>(at.under);
      turn(open_.emplace_back(Open{neuron, bend_[neuron], leak}), slope);
    }
  }
  for (const NeuronSplit& split : guess.splits) shift_[split.neuron] = 0;
  moments_.resize(open_.size() + sliding_.size() + guess.splits.size() + target.count);

  double best = -kInfinity, first = 0;
  best_ = guess;
  float rate = effort.rate;
  const auto decay = static_cast<float>(std::pow(kLastRate, 1.0 / std::max(effort.steps, 1)));
  for (int step = 0;; ++step, rate *= decay) {
    const double value = backward(target, guess);
    if (value > best) {
      best = value;
      if (step > 0) best_ = guess;
    }
    if (step == 0) first = value;
    if (step == effort.steps || best > effort.enough) break;
    // At its mean pace so far, it would not get there.
    const bool too_slow = (best - first) * (effort.steps - step) < (effort.enough - best) * step;
    if (effort.may_give_up && step >= 3 && too_slow) break;
    for (std::size_t k = 0; step == 0 && !guess.splits.empty() && k <= top; ++k) {
      float squares = 0;  // A multiplier works against the multiples in its own layer.
      const Layer& layer = network_.nodes[k];
      for (std::size_t j = 0; j < layer.outputs; ++j)
        squares += multiple_[layer.first + j] * multiple_[layer.first + j];
      layer_scale_[k] = std::sqrt(squares / static_cast<float>(layer.outputs));
    }
    forward(top);
    ascend(target, step, rate, guess);
  }
  std::swap(guess, best_);
  return best;
}

const Choice& Dual::choice(const Guess& guess) {
  choice_.under.assign(network_.neurons(), NAN);
  choice_.over = choice_.under;
  for (const Open& open : open_) {
    (side_[open.neuron] > 0 ? choice_.under : choice_.over)[open.neuron] = guess.slope[open.neuron];
  }
  for (const std::size_t neuron : sliding_) {
    slide(neuron, guess.slope[neuron]);
    choice_.under[neuron] = under_[neuron];
    choice_.over[neuron] = over_[neuron];
  }
  choice_.shift.assign(network_.neurons(), 0);
  for (const NeuronSplit& split : guess.splits) {
    choice_.shift[split.neuron] += split.sign * split.multiplier;
  }
  return choice_;
}

}  // namespace search
