#include "rates/ranges.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace search::rates {
namespace {

constexpr std::size_t kTogether = 8;  // Sums that stay in registers.
constexpr float kPull = 12;           // As in ascent.cpp.
// An end must move by this share of its distance from the bend, and a hint must be worth this share
// of the range.
constexpr double kLeastGain = 0.06, kLeastEffect = 0.01;

float to_float(double number) { return static_cast<float>(std::clamp(number, -1e18, 1e18)); }

}  // namespace

Narrower::Narrower(const Layout& layout, Relaxation& relaxation)
    : layout_(layout),
      relaxation_(relaxation),
      values_(layout.slots()),
      sums_(layout.stages.size()),
      read_(layout.stages.size()) {}

// Up to node k. Of that node itself, only the neurons that have been split are in play.
void Narrower::list_sums(std::size_t k, const Sides& sides) {
  std::vector<bool> is_live(layout_.slots());
  std::fill_n(is_live.begin(), layout_.network->inputs(), true);
  for (std::size_t node = 0; node <= k; ++node) {
    const Stage& stage = layout_.stages[node];
    const Activation& act = stage.layer->activation;
    sums_[node].clear();
    read_[node].clear();
    for (std::size_t slot = stage.from; slot < stage.to; ++slot) {
      if (is_live[slot]) read_[node].push_back(slot);
    }
    for (std::size_t slot = stage.first; slot < stage.last(); ++slot) {
      const Neuron& at = relaxation_.neurons()[stage.neuron(slot)];
      const int side = sides[stage.neuron(slot)];
      is_live[slot] =
          node < k && (at.over != 0 || at.under != 0 || at.over_at != 0 || at.under_at != 0);
      if (!is_live[slot] && side == 0) continue;
      const bool turns = at.gap > 0 && !act.curves() && !act.clips();
      sums_[node].push_back({slot, to_float(stage.layer->bias[slot - stage.first]),
                             to_float(turns ? act.leak : at.under), to_float(turns ? 1 : at.under),
                             to_float(at.under_at), to_float(at.over), to_float(at.over_at),
                             static_cast<float>(side) * layout_.per_width[slot],
                             to_float(side > 0 ? at.low : at.high)});
    }
  }
}

[[gnu::always_inline]] inline void Narrower::pull(const Stage& stage, const std::vector<Sum>& sums,
                                                  const Rows& read) {
  for (std::size_t first = 0; first < read.size() && !sums.empty(); first += kTogether) {
    Vector totals[kTogether];
    std::size_t slots[kTogether];
    for (std::size_t n = 0; n < kTogether; ++n) {
      slots[n] = read[std::min(first + n, read.size() - 1)];
      totals[n] = whole(values_[slots[n]].multiple);
    }
    for (const Sum& sum : sums) {
      const float* const row = &stage.backwards[(sum.slot - stage.first) * stage.reach()];
      const Vector& passed = whole(values_[sum.slot].passed);
      for (std::size_t n = 0; n < kTogether; ++n) totals[n] += passed * row[slots[n] - stage.from];
    }
    for (std::size_t n = 0; n < kTogether; ++n) whole(values_[slots[n]].multiple) = totals[n];
  }
}

// Each objective is over the width of its range.
SEARCH_VECTORISED void Narrower::ascend(std::size_t k, const End* ends, std::size_t count) {
  const std::size_t inputs = layout_.network->inputs();
  const Stage& top = layout_.stages[k];
  for (std::size_t slot = 0; slot < layout_.stages[last_].end; ++slot) values_[slot].fixed = {};
  for (std::size_t node = 0; node <= last_; ++node) {
    for (const Sum& sum : sums_[node]) {
      Value& own = values_[sum.slot];
      own.under.fill(to_float(relaxation_.neurons()[layout_.stages[node].neuron(sum.slot)].under));
      own.split = {};
      own.may_split.fill(1);
      own.for_under = own.for_split = {};
    }
  }
  for (std::size_t i = 0; i < inputs; ++i) values_[i].point.fill(point_[i]);
  Lanes start{};
  for (std::size_t lane = 0; lane < count; ++lane) {
    const std::size_t j = ends[lane].slot - top.first;
    const float share =
        to_float((ends[lane].is_high ? -1.0 : 1.0) * layout_.per_width[ends[lane].slot]);
    for (const std::size_t slot : read_[k]) {
      values_[slot].fixed[lane] = share * top.backwards[j * top.reach() + slot - top.from];
    }
    values_[ends[lane].slot].may_split[lane] = 0;
    start[lane] = share * to_float(top.layer->bias[j]);
  }
  best_.fill(-1e30F);
  const int steps = is_last_try_ ? 2000 : (last_ == 0 ? 70 : 50);
  Pace pace(0.3F, std::pow(is_last_try_ ? 0.005F : 0.2F, 1 / static_cast<float>(steps)));
  for (int step = 0;; ++step) {
    Lanes total = start;
    for (std::size_t slot = 0; slot < inputs; ++slot) values_[slot].multiple = values_[slot].fixed;
    for (std::size_t node = 0; node <= last_; ++node) {
      for (const Sum& sum : sums_[node]) values_[sum.slot].multiple = values_[sum.slot].fixed;
    }
    for (std::size_t node = last_ + 1; node-- > 0;) {
      for (const Sum sum : sums_[node]) {
        Value& own = values_[sum.slot];
        for (std::size_t lane = 0; lane < kPad; ++lane) {
          const float up = greater(own.multiple[lane], 0), down = own.multiple[lane] - up;
          const float split = own.split[lane] * sum.side;
          const float m = own.passed[lane] = up * own.under[lane] + down * sum.over - split;
          total[lane] += up * sum.under_at + down * sum.over_at + split * sum.end + m * sum.bias;
        }
      }
      pull(layout_.stages[node], sums_[node], read_[node]);
    }
    for (std::size_t i = 0; i < inputs; ++i) {
      Value& own = values_[i];
      const float low = to_float(relaxation_.low()[i]), high = to_float(relaxation_.high()[i]);
      for (std::size_t lane = 0; lane < kPad; ++lane) {
        const float c = own.multiple[lane];
        own.value[lane] =
            lesser(greater(own.point[lane] - kPull * c * (high - low) * (high - low), low), high);
        own.point[lane] += 0.25F * (own.value[lane] - own.point[lane]);
        total[lane] += lesser(c * low, c * high);
      }
    }
    const Lanes before = best_;
    for (std::size_t lane = 0; lane < kPad; ++lane)
      best_[lane] = greater(total[lane], before[lane]);
    const float length = pace.next();
    for (std::size_t node = 0; node <= last_; ++node) {
      const Stage& stage = layout_.stages[node];
      const std::vector<Sum>& sums = sums_[node];
      for (std::size_t first = 0; first < sums.size() && step < steps; first += kTogether) {
        Vector totals[kTogether] = {};
        std::size_t slots[kTogether];
        for (std::size_t n = 0; n < kTogether; ++n)
          slots[n] = sums[std::min(first + n, sums.size() - 1)].slot;
        for (const std::size_t slot : read_[node]) {
          const float* const column = &stage.forwards[(slot - stage.from) * stage.width()];
          const Vector& value = whole(values_[slot].value);
          for (std::size_t n = 0; n < kTogether; ++n)
            totals[n] += value * column[slots[n] - stage.first];
        }
        for (std::size_t n = 0; n < kTogether; ++n) whole(values_[slots[n]].value) = totals[n];
      }
      for (const Sum sum : sums) {
        Value& own = values_[sum.slot];
        for (std::size_t lane = 0; lane < kPad; ++lane) {
          const float z = own.value[lane] + sum.bias, c = own.multiple[lane];
          const float under = own.under[lane], split = own.split[lane];
          const float kept[] = {own.best_under[lane], own.best_split[lane],
                                own.best_multiple[lane]};
          const bool is_best = total[lane] > before[lane];
          own.best_under[lane] = is_best ? under : kept[0];
          own.best_split[lane] = is_best ? split : kept[1];
          own.best_multiple[lane] = is_best ? c : kept[2];
          own.value[lane] = c < 0 ? sum.over * z + sum.over_at : under * z + sum.under_at;
          const float lean = under + length * own.for_under.step(lane, greater(c, 0) * z);
          own.under[lane] = lesser(greater(lean, sum.least_under), sum.most_under);
          const float more = own.for_split.step(lane, sum.side * (sum.end - z));
          own.split[lane] = own.may_split[lane] * greater(split + length * 0.6F * more, 0);
        }
      }
    }
    if (step == steps) return;
  }
}

// Leaves out what gains too little to be worth its place in the certificate.
void Narrower::apply(std::size_t k, const End& end, std::size_t lane, Steps& steps) {
  const Stage& stage = layout_.stages[k];
  const std::size_t neuron = stage.neuron(end.slot), neurons = layout_.network->neurons();
  const Neuron& at = relaxation_.neurons()[neuron];
  const double width = end.width, old = end.is_high ? -at.high : at.low;
  const double whole_width = 1 / layout_.per_width[end.slot];
  const bool is_relu = !stage.layer->activation.curves() && !stage.layer->activation.clips();
  const double wanted = old + (is_last_try_ ? width : kLeastGain * (is_relu ? -old : width / 2));
  if ((at.gap == 0 && !is_last_try_) || !(best_[lane] * whole_width > wanted)) return;
  const float usual = std::numeric_limits<float>::quiet_NaN();
  choice_.under.assign(neurons, usual);
  choice_.over.assign(neurons, usual);
  choice_.shift.assign(neurons, 0);
  for (std::size_t node = 0; node <= last_; ++node) {
    for (const Sum& sum : sums_[node]) {
      const Value& own = values_[sum.slot];
      const std::size_t other = layout_.stages[node].neuron(sum.slot);
      const Neuron& read = relaxation_.neurons()[other];
      const double turn = std::abs(own.best_under[lane] - read.under) * (read.high - read.low);
      if (whole_width / width * own.best_multiple[lane] * turn > kLeastEffect)
        choice_.under[other] = shortened(own.best_under[lane]);
      if (whole_width / width * own.best_split[lane] > (is_last_try_ ? 0 : kLeastEffect))
        choice_.shift[other] = shortened(-whole_width * own.best_split[lane] * sum.side);
    }
  }
  // With a multiplier on the sum itself, a bound on no outputs is that sum less its other end.
  const double sign = end.is_high ? -1 : 1;
  const Numbers none(layout_.network->outputs());
  const bool is_read = last_ > k && values_[end.slot].best_multiple[lane] != 0;
  choice_.shift[neuron] = static_cast<float>(sign);
  choice_.under[neuron] = is_read ? shortened(values_[end.slot].best_under[lane]) : usual;
  choice_.over[neuron] = is_read ? shortened(at.over) : usual;
  relaxation_.bound(none.data(), line_, &choice_, &hints_);
  const double other_end = end.is_high ? -at.low : at.high, spare = 1e-6 * at.size;
  double cut = std::min(line_.least + other_end - spare, other_end + 2 * spare);
  if (const double c = line_.weight[neuron];
      c != 0) {  // Then the cut changes the neuron's own line.
    const Activation& act = stage.layer->activation;
    const float given = (c > 0 ? choice_.under : choice_.over)[neuron];
    const double m = c * (std::isnan(given) ? (c > 0 ? at.under : at.over) : given);
    const double least =
        line_.least - act.least(at.low, at.high, c, m + sign) + act.least(at.low, at.high, c, m);
    cut = std::min(least - spare - 1e-3 * width, cut);
    if (!(cut > (old + wanted) / 2)) return;
    const Neuron whole = at;
    relaxation_.keep_side(neuron, !end.is_high, sign * cut);
    relaxation_.bound(none.data(), line_, &choice_, &hints_);
    relaxation_.neurons()[neuron] = whole;
    if (!(line_.least > 0)) return;
  }
  if (!(cut > (old + wanted) / 2)) return;
  steps.nodes.insert(steps.nodes.end(),
                     {kTighten, static_cast<std::int32_t>(2 * neuron + end.is_high),
                      static_cast<std::int32_t>(hints_.size() - 1)});
  steps.cuts.push_back(sign * cut);
  for (const auto& [named, number] : hints_) {
    if (named == static_cast<std::int32_t>(neuron)) continue;
    const auto other = static_cast<std::size_t>(named < 0 ? -1 - named : named);
    steps.nodes.push_back(word_of(other, named < 0 ? Kind::kOnRate : Kind::kOnSum, number));
  }
  relaxation_.keep_side(neuron, end.is_high, sign * cut);
}

bool Narrower::narrow(const Sides& sides, const Starts& starts, Steps& steps) {
  point_.resize(relaxation_.low().size());
  for (std::size_t i = 0; i < point_.size(); ++i) point_[i] = starts[i / kPad].point[i % kPad];
  const Neurons& neurons = relaxation_.neurons();
  is_last_try_ =
      std::none_of(neurons.begin(), neurons.end(), [](const Neuron& at) { return at.gap > 0; });
  std::vector<End> ends;
  for (std::size_t k = 0; k < layout_.stages.size(); ++k) {
    const Stage& stage = layout_.stages[k];
    if (!stage.bends) continue;
    last_ = k;
    for (std::size_t n = 0; n < sides.size(); ++n) {
      if (sides[n] != 0) last_ = std::max(last_, layout_.network->node_of(n));
    }
    list_sums(last_, sides);
    if (last_ == 0 && sums_[0].empty()) continue;
    ends.clear();
    for (std::size_t slot = stage.first; slot < stage.last(); ++slot) {
      const Neuron& at = neurons[stage.neuron(slot)];
      const int side = sides[stage.neuron(slot)];
      if (is_last_try_ && side != 0) ends.push_back({slot, side > 0, at.high - at.low});
      if (at.gap == 0) continue;
      for (const bool is_high : {false, true}) ends.push_back({slot, is_high, at.high - at.low});
    }
    for (std::size_t first = 0; first < ends.size(); first += kPad) {
      if (layout_.network->out_of_time()) return true;
      const std::size_t count = std::min(kPad, ends.size() - first);
      ascend(k, &ends[first], count);
      for (std::size_t lane = 0; lane < count; ++lane) {
        apply(k, ends[first + lane], lane, steps);
        const Neuron& at = neurons[stage.neuron(ends[first + lane].slot)];
        if (at.low - at.high > 1e-6 * at.size) return false;
      }
    }
  }
  return true;
}

}  // namespace search::rates
