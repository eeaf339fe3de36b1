#include "rates/ascent.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace search::rates {
namespace {

constexpr float kLeastCurvature = 1e-5F, kLeastRaise = 1.005F;
constexpr int kSweeps = 3;
// The gradient is taken at a point that the bound pulls this hard from where it has been of late.
// The worst corner of the box would jump about.
constexpr float kPull = 5;
constexpr float kUsual = std::numeric_limits<float>::quiet_NaN();

float narrow(double number) { return static_cast<float>(std::clamp(number, -1e18, 1e18)); }

// From -1 to 1, and the same in every run.
float jitter(std::size_t slot, std::size_t spread) {
  std::uint32_t bits = static_cast<std::uint32_t>(slot * kSpreads + spread + 1) * 0x9E3779B1;
  bits = (bits ^ bits >> 15) * 0x85EBCA6B;
  return static_cast<float>(bits >> 8) * 0x1p-23F - 1;
}

}  // namespace

Ascent::Ascent(const Layout& layout, const Relaxation& relaxation, RateBound& bound, double scale)
    : layout_(layout),
      relaxation_(relaxation),
      bound_(bound),
      scale_(scale),
      blocks_(layout.slots() / kPad),
      roles_(layout.stages.size()),
      live_(roles_.size()),
      open_(roles_.size()),
      read_(roles_.size()),
      is_live_(layout.slots()) {
  std::fill_n(is_live_.begin(), layout.network->inputs(), true);
}

Starts Ascent::first_starts() const {
  Starts starts(blocks_.size());
  for (std::size_t i = 0; i < relaxation_.low().size(); ++i) {
    starts[i / kPad].point[i % kPad] = narrow((relaxation_.low()[i] + relaxation_.high()[i]) / 2);
  }
  for (const Stage& stage : layout_.stages) {
    for (std::size_t slot = stage.first; slot < stage.last(); ++slot) {
      const Neuron& at = relaxation_.neurons()[stage.neuron(slot)];
      starts[slot / kPad].gate[slot % kPad] = 0.5F;
      starts[slot / kPad].under[slot % kPad] = at.high > -at.low ? 1 : 0;
    }
  }
  return starts;
}

void Ascent::prepare(const Sides& sides, const Starts& starts) {
  for (std::size_t b = 0; b < blocks_.size(); ++b) {
    blocks_[b] = {};
    blocks_[b].now = starts[b];
  }
  for (std::size_t i = 0; i < bound_.move().size(); ++i) {
    Block& block = blocks_[i / kPad];
    block.under_at[i % kPad] = narrow(relaxation_.low()[i]);
    block.over_at[i % kPad] = narrow(relaxation_.high()[i]);
    block.rate_low[i % kPad] = narrow(bound_.move()[i].low);
    block.rate_high[i % kPad] = narrow(bound_.move()[i].high);
  }
  for (std::size_t k = 0; k < layout_.stages.size(); ++k) {
    const Stage& stage = layout_.stages[k];
    const Activation& act = stage.layer->activation;
    for (Rows* rows : {&live_[k], &open_[k], &read_[k]}) rows->clear();
    for (std::size_t slot = stage.from; slot < stage.to; ++slot) {
      if (is_live_[slot]) read_[k].push_back(slot);
    }
    for (std::size_t slot = stage.first; slot < stage.last(); ++slot) {
      Block& block = blocks_[slot / kPad];
      const std::size_t lane = slot % kPad;
      const auto set = [&](Lanes& lanes, double number) { lanes[lane] = narrow(number); };
      const Neuron& at = relaxation_.neurons()[stage.neuron(slot)];
      auto [gate, other] = bound_.gates(slot);
      const bool is_open = gate < other;
      double bend = 0;
      if (is_open && !act.curves() && !act.bends(act.first_bend(at.low), at.high)) {
        bend = act.first_bend(at.low);
        gate = act.steady_slope(at.low, bend);
        other = act.steady_slope(bend, at.high);
        const double chord = (at.high - bend) / (at.high - at.low);
        set(block.offset, act(bend));
        set(block.base, gate);
        set(block.curved, other - gate);
        set(block.free, 1);
        set(block.over, chord);
        set(block.over_at, chord * (bend - at.low));
        set(block.per_high, 1 / (at.high - bend + 1e-4 * (at.high - at.low)));
        set(block.per_low, 1 / (bend - at.low + 1e-4 * (at.high - at.low)));
      } else {
        block.now.opening[lane] = block.now.shutting[lane] = 0;
        set(block.curved, 1);
        set(block.under, at.under);
        set(block.under_at, at.under_at);
        set(block.over, at.over);
        set(block.over_at, at.over_at);
      }
      set(block.bias, stage.layer->bias[slot - stage.first] - bend);
      set(block.gate, gate);
      set(block.span, other - gate);
      set(block.rate_low, bound_.rate_of_sum(slot).low);
      set(block.rate_high, bound_.rate_of_sum(slot).high);
      const int side = sides[stage.neuron(slot)];
      set(block.side, side);
      set(block.per_width, layout_.per_width[slot]);
      set(block.end, (side > 0 ? at.low : at.high) - bend);
      is_live_[slot] = is_open || gate != 0 || at.over_at != 0 || at.under_at != 0;
      if (is_open || gate != 0 || side != 0) live_[k].push_back(slot);
      if (is_open) open_[k].push_back(slot);
      set(block.is_open, is_open ? 1 : 0);
      // A spread that has shrunk to nothing in some direction would never grow there again.
      for (std::size_t r = 0; r < kSpreads; ++r)
        block.now.spread[r][lane] += 0.02F * jitter(slot, r);
    }
    roles_[k] = stage.bends ? Role::kPlanes : Role::kSteady;
  }
  const Move& move = bound_.move();
  const auto is_point = [](const Range& side) { return side.low == side.high; };
  if (layout_.squared && std::all_of(move.begin(), move.end(), is_point) &&
      !open_[*layout_.centred].empty() && !open_[*layout_.squared].empty()) {
    roles_[*layout_.centred] = Role::kCentred;
    roles_[*layout_.squared] = Role::kSquared;
  }
}

// Takes some channels of the slots in `rows` through the matrix, to those from `first` to `end`.
template <std::size_t kFirst, std::size_t kCount>
[[gnu::always_inline]] inline void Ascent::carry(const Floats& matrix, const Rows& rows,
                                                 std::size_t first_row, Signals Block::*from,
                                                 std::size_t first, std::size_t end,
                                                 Signals Block::*to, bool adds) {
  using Loose = float __attribute__((vector_size(sizeof(Lanes)), aligned(4), may_alias));
  const std::size_t groups = (end - first) / kPad;
  const auto* const weights = reinterpret_cast<const Loose*>(matrix.data());
  const auto some = [&](std::size_t group, auto together) __attribute__((always_inline)) {
    Vector totals[together][kCount] = {};
    for (const std::size_t slot : rows) {
      const Signals& own = blocks_[slot / kPad].*from;
      const Loose* const row = weights + (slot - first_row) * groups + group;
      for (std::size_t g = 0; g < together; ++g) {
        for (std::size_t c = 0; c < kCount; ++c)
          totals[g][c] += row[g] * own.at[kFirst + c][slot % kPad];
      }
    }
    for (std::size_t g = 0; g < together; ++g) {
      Signals& own = blocks_[first / kPad + group + g].*to;
      for (std::size_t c = 0; c < kCount; ++c) {
        if (adds) totals[g][c] += whole(own.at[kFirst + c]);
        whole(own.at[kFirst + c]) = totals[g][c];
      }
    }
  };
  std::size_t group = 0;
  for (; group + 4 <= groups; group += 4) some(group, std::integral_constant<std::size_t, 4>());
  for (; group < groups; ++group) some(group, std::integral_constant<std::size_t, 1>());
}

// Below, a rate is turned round where its multiple is negative, so that less is always worse.
template <Ascent::Role kRole>
[[gnu::always_inline]] inline void Ascent::pass_back(Block& block, float raised, Lanes& total) {
  Start& now = block.now;
  Lanes constants;
  for (std::size_t lane = 0; lane < kPad; ++lane) {
    const float c = block.multiples.at[0][lane], a = block.multiples.at[1][lane];
    const float opening = now.opening[lane], shutting = now.shutting[lane];
    const float e = block.on_curved[lane] =
        c * block.curved[lane] + opening * block.per_high[lane] + shutting * block.per_low[lane];
    const float under = block.under[lane] + block.free[lane] * now.under[lane];
    const float up = greater(e, 0), down = e - up, split = now.split[lane] * block.side[lane];
    const float m = block.passed.at[0][lane] = c * block.base[lane] + up * under +
                                               down * block.over[lane] -
                                               shutting * block.per_low[lane] - split;
    float constant = c * block.offset[lane] + up * block.under_at[lane] +
                     down * block.over_at[lane] - shutting + split * block.end[lane] +
                     m * block.bias[lane];
    const float open = a * block.span[lane];
    const float first = open * block.rate_low[lane], second = open * block.rate_high[lane];
    const float low = lesser(first, second), high = greater(first, second);
    float share = 0;  // Of the open multiple, that goes on to its rate.
    if constexpr (kRole == Role::kSquared) {
      const float p = now.low_plane[lane], q = share = now.high_plane[lane], rest = 1 - p - q;
      constant += (p * low + q * high - opening + shutting) * now.gate[lane] - q * high;
      share += rest * now.gate[lane];
      for (std::size_t r = 0; r < kSpreads; ++r) {
        block.passed.at[2 + r][lane] = raised * open * rest * now.spread[r][lane];
      }
    } else if constexpr (kRole != Role::kSteady) {
      share = kRole == Role::kPlanes ? now.high_plane[lane] : 0;
      const float cost = low + share * (high - low) - opening + shutting;
      const float rate = block.span[lane] * block.rate_low[lane];
      float square = cost * cost + kLeastCurvature * kLeastCurvature;
      if constexpr (kRole == Role::kPlanes) square += 1e-3F * (high - low) * (high - low);
      for (std::size_t r = 0; kRole == Role::kCentred && r < kSpreads; ++r) {
        square += rate * block.multiples.at[2 + r][lane] * rate * block.multiples.at[2 + r][lane];
      }
      const float curvature = block.curvature[lane] = std::sqrt(square), half = 0.5F / curvature;
      now.gate[lane] = 0.5F - cost * half;
      if constexpr (kRole == Role::kPlanes) constant += lesser(cost, 0) - share * high;
      if constexpr (kRole == Role::kCentred)
        constant += block.is_open[lane] * (cost - curvature) / 2;
      for (std::size_t r = 0; kRole == Role::kCentred && r < kSpreads; ++r) {
        block.values.at[2 + r][lane] = -half * rate * rate * block.multiples.at[2 + r][lane];
      }
    }
    block.passed.at[1][lane] = a * block.gate[lane] + open * share;
    constants[lane] = constant;
  }
  whole(total) += whole(constants);
}

template <Ascent::Role kRole>
[[gnu::always_inline]] inline void Ascent::pass_on(Block& block, float raised, float pace) {
  Start& now = block.now;
  for (std::size_t lane = 0; lane < kPad; ++lane) {
    const float z = block.sums.at[0][lane] + block.bias[lane], t = block.sums.at[1][lane];
    const float under =
        (block.under[lane] + block.free[lane] * now.under[lane]) * z + block.under_at[lane];
    const float over = block.over[lane] * z + block.over_at[lane], e = block.on_curved[lane];
    const float curved = e < 0 ? over : under;
    block.values.at[0][lane] =
        block.offset[lane] + block.base[lane] * z + block.curved[lane] * curved;
    const float beyond = block.side[lane] * (block.end[lane] - z), split = now.split[lane];
    now.split[lane] = greater(split + pace * (0.25F * block.per_width[lane] + 0.03F * split) *
                                          block.split.step(lane, beyond),
                              0);
    if constexpr (kRole == Role::kSteady) {
      block.values.at[1][lane] = block.gate[lane] * t;
      continue;
    }
    const float open = block.multiples.at[1][lane] * block.span[lane],
                sign = open < 0 ? -1.0F : 1.0F;
    const float first = sign * block.rate_low[lane], second = sign * block.rate_high[lane];
    const float low = lesser(first, second), high = greater(first, second), rate = sign * t;
    const float p = now.low_plane[lane], q = now.high_plane[lane];
    const float opening = now.opening[lane], shutting = now.shutting[lane];
    float gated = 0;  // What stands for G t.
    if constexpr (kRole == Role::kSquared) {
      const float rest = 1 - p - q, kept = raised * open * rest;
      const float cost = sign * open * (rest * rate + p * low + q * high) - opening + shutting;
      float spread = 0;
      for (std::size_t r = 0; r < kSpreads; ++r)
        spread += block.sums.at[2 + r][lane] * block.sums.at[2 + r][lane];
      const float square = cost * cost + kept * kept * spread + kLeastCurvature * kLeastCurvature;
      const float half = 0.5F / (block.curvature[lane] = std::sqrt(square));
      const float gate = now.gate[lane] = 0.5F - cost * half;
      for (std::size_t r = 0; r < kSpreads; ++r)
        now.spread[r][lane] = -half * kept * block.sums.at[2 + r][lane];
      const float product = gate * rate - half * sign * kept * spread;
      const float by_low = low * gate - product, by_high = rate - high + high * gate - product;
      gated = product + p * by_low + q * by_high;
      const float next_p = greater(p + pace * block.low_plane.step(lane, by_low), 0);
      const float next_q = greater(q + pace * block.high_plane.step(lane, by_high), 0);
      const float share = 1 / greater(1.02F * (next_p + next_q), 1);
      now.low_plane[lane] = next_p * share;
      now.high_plane[lane] = next_q * share;
    } else {
      gated = low * now.gate[lane];
    }
    if constexpr (kRole == Role::kPlanes) {
      const float by_high = rate - high + high * now.gate[lane] - gated;
      gated += q * by_high;
      now.high_plane[lane] = lesser(greater(q + pace * block.high_plane.step(lane, by_high), 0), 1);
    }
    block.values.at[1][lane] = block.gate[lane] * t + block.span[lane] * sign * gated;
    const float gate = now.gate[lane], free = block.free[lane];
    const float length = 0.8F * pace * free * (block.curvature[lane] + opening + shutting);
    const float too_shut = curved * block.per_high[lane] - gate;
    const float too_open = gate - 1 + (curved - z) * block.per_low[lane];
    now.opening[lane] = greater(opening + length * block.opening.step(lane, too_shut), 0);
    now.shutting[lane] = greater(shutting + length * block.shutting.step(lane, too_open), 0);
    const float lean = now.under[lane] + pace * block.slope.step(lane, e < 0 ? 0 : z);
    now.under[lane] = lesser(greater(lean, 0), 1);
  }
}

// Returns the bound, if the spreads are the best there are.
SEARCH_VECTORISED float Ascent::backwards() {
  for (Block& block : blocks_) block.multiples.at[0] = block.multiples.at[1] = {};
  const Numbers& factors = bound_.factors();
  for (std::size_t j = 0, slot = layout_.stages.back().first; j < factors.size(); ++j, ++slot) {
    blocks_[slot / kPad].multiples.at[1][slot % kPad] = narrow(factors[j] / scale_);
  }
  Lanes total{};
  for (std::size_t k = layout_.stages.size(); k-- > 0;) {
    const Stage& stage = layout_.stages[k];
    for (std::size_t b = stage.first / kPad; b < stage.end / kPad; ++b) {
      if (roles_[k] == Role::kSteady) pass_back<Role::kSteady>(blocks_[b], raised_, total);
      if (roles_[k] == Role::kPlanes) pass_back<Role::kPlanes>(blocks_[b], raised_, total);
      if (roles_[k] == Role::kCentred) pass_back<Role::kCentred>(blocks_[b], raised_, total);
      if (roles_[k] == Role::kSquared) pass_back<Role::kSquared>(blocks_[b], raised_, total);
    }
    carry<0, 2>(stage.backwards, live_[k], stage.first, &Block::passed, stage.from, stage.to,
                &Block::multiples, true);
    if (roles_[k] != Role::kSquared) continue;
    carry<2, kSpreads>(stage.backwards, open_[k], stage.first, &Block::passed, stage.from, stage.to,
                       &Block::multiples, false);
  }
  for (std::size_t b = 0; b < layout_.stages.front().first / kPad; ++b) {
    Block& block = blocks_[b];
    for (std::size_t lane = 0; lane < kPad; ++lane) {
      const float c = block.multiples.at[0][lane], a = block.multiples.at[1][lane];
      const float low = block.under_at[lane], high = block.over_at[lane];
      const float least = block.rate_low[lane], most = block.rate_high[lane];
      const float pulled = block.now.point[lane] - kPull * c * (high - low) * (high - low);
      block.values.at[0][lane] = lesser(greater(pulled, low), high);
      block.values.at[1][lane] = a > 0 ? least : most;
      total[lane] += lesser(c * low, c * high) + a * block.values.at[1][lane];
    }
  }
  return std::accumulate(total.begin(), total.end(), 0.0F);
}

// Finds the gradient, which is what the relaxed network computes, and takes a step.
SEARCH_VECTORISED void Ascent::forwards(float pace, float blend) {
  for (std::size_t b = 0; b < layout_.stages.front().first / kPad; ++b) {
    Block& block = blocks_[b];
    whole(block.now.point) += blend * (whole(block.values.at[0]) - whole(block.now.point));
  }
  for (std::size_t k = 0; k < layout_.stages.size(); ++k) {
    const Stage& stage = layout_.stages[k];
    if (k + 1 == layout_.stages.size() && !stage.bends) break;
    carry<0, 2>(stage.forwards, read_[k], stage.from, &Block::values, stage.first, stage.end,
                &Block::sums, false);
    if (roles_[k] == Role::kSquared) {
      carry<2, kSpreads>(stage.forwards, open_[*layout_.centred], stage.from, &Block::values,
                         stage.first, stage.end, &Block::sums, false);
    }
    for (std::size_t b = stage.first / kPad; b < stage.end / kPad; ++b) {
      if (roles_[k] == Role::kSteady) pass_on<Role::kSteady>(blocks_[b], raised_, pace);
      if (roles_[k] == Role::kPlanes) pass_on<Role::kPlanes>(blocks_[b], raised_, pace);
      if (roles_[k] == Role::kCentred) pass_on<Role::kCentred>(blocks_[b], raised_, pace);
      if (roles_[k] == Role::kSquared) pass_on<Role::kSquared>(blocks_[b], raised_, pace);
    }
  }
}

// The curvatures cover the quadratic form only at the very best spreads. So the gates first settle
// for a form that is raised by as much as the bound has `room` for.
void Ascent::settle(float room) {
  float doubt = 1e-9F;
  for (const std::size_t k : {*layout_.centred, *layout_.squared}) {
    for (const std::size_t slot : open_[k]) {
      const Block& block = blocks_[slot / kPad];
      const float gate = block.now.gate[slot % kPad];
      doubt += block.curvature[slot % kPad] * gate * (1 - gate);
    }
  }
  raised_ += std::min(0.35F * room / doubt, 0.1F);
  for (int sweep = 0; sweep < kSweeps; ++sweep) {
    forwards(0, 0);
    backwards();
  }
  raised_ = kLeastRaise;
}

double Ascent::try_hints() {
  const std::size_t slots = layout_.slots();
  hints_ = {Floats(slots, kUsual), Floats(slots, kUsual), Floats(slots), Floats(slots)};
  for (std::size_t k = 0; k < roles_.size(); ++k) {
    for (const std::size_t slot : live_[k]) {
      const Block& block = blocks_[slot / kPad];
      const std::size_t lane = slot % kPad;
      const double span = block.span[lane], curvature = block.curvature[lane];
      const double m = block.passed.at[0][lane], usual = bound_.gates(slot).low;
      if (span != 0 ? m != block.multiples.at[0][lane] * usual : block.now.split[lane] > 0) {
        hints_.on_sum[slot] = shortened(scale_ * m);
      }
      if (span == 0) continue;
      if (roles_[k] == Role::kCentred) {
        const double rate = block.rate_low[lane], reach = span * rate;
        hints_.weight[slot] = shortened(scale_ * curvature / (reach * reach + 1e-30));
        hints_.centre[slot] = shortened(rate * (block.gate[lane] + span * block.now.gate[lane]));
        continue;
      }
      hints_.on_rate[slot] = shortened(scale_ * block.passed.at[1][lane]);
      if (roles_[k] != Role::kSquared) continue;
      const double kept = block.multiples.at[1][lane] * span *
                          (1 - block.now.low_plane[lane] - block.now.high_plane[lane]);
      hints_.weight[slot] = shortened(scale_ * kept * kept / (4 * curvature));
    }
  }
  return bound_.least_with(hints_);
}

double Ascent::improve(const Sides& sides, Starts& starts, double goal, int steps) {
  prepare(sides, starts);
  raised_ = kLeastRaise;
  const auto wanted = static_cast<float>(goal / scale_);
  Pace pace(0.17F, std::pow(0.15F, 1 / static_cast<float>(steps)));
  float recent = -1e30F;
  double found = kMinusInfinity;
  backwards();
  for (int step = 0, next_try = 2; step < steps && found < goal; ++step) {
    forwards(pace.next(), 0.25F);
    const float room = backwards() - wanted,
                left = 1 - static_cast<float>(step + 1) / static_cast<float>(steps);
    if (room > recent && step >= 2) {
      recent = room;
      for (std::size_t b = 0; b < blocks_.size(); ++b) starts[b] = blocks_[b].now;
    }
    if (room > 0.015F * left * left && (step >= next_try || step + 1 == steps)) {
      if (layout_.squared && roles_[*layout_.squared] == Role::kSquared) settle(room);
      found = try_hints();
      next_try = step + 6;
    }
    // So far from the goal, this region will be split anyway.
    if (step >= 8 && recent < -0.01F - 0.05F * left * left) break;
  }
  return found >= goal ? found : goal + scale_ * std::min(recent, -1e-6F);
}

Numbers Ascent::point() const {
  Numbers found;
  for (std::size_t i = 0; i < bound_.move().size(); ++i) {
    const double mean = blocks_[i / kPad].now.point[i % kPad];
    found.push_back(std::max(relaxation_.low()[i], std::min(relaxation_.high()[i], mean)));
  }
  return found;
}

// A gate loses its own curvature, and widens the ranges of the rates after it.
const Floats& Ascent::losses() {
  losses_.assign(layout_.slots(), 0);  // At first: the loss for each unit of width of its rate.
  for (std::size_t k = layout_.stages.size(); k-- > 0;) {
    const Stage& stage = layout_.stages[k];
    for (const std::size_t slot : live_[k]) {
      const Block& block = blocks_[slot / kPad];
      const Start& now = block.now;
      const std::size_t lane = slot % kPad;
      const float low = block.rate_low[lane], high = block.rate_high[lane];
      const float span = std::abs(block.span[lane]), later = losses_[slot];
      const float by_planes =
          roles_[k] == Role::kPlanes ? span * std::abs(block.multiples.at[1][lane]) : 0;
      const float chord = low < 0 && high > 0 ? -low * high / (high - low) : 0;
      losses_[slot] = span == 0 ? 0
                                : block.curvature[lane] + now.opening[lane] + now.shutting[lane] +
                                      by_planes * chord + later * span * std::max(-low, high);
      const float per_width = by_planes / 4 + later * (std::abs(block.gate[lane]) + span / 2);
      if (per_width == 0) continue;
      const float* const row = &stage.backwards[(slot - stage.first) * stage.reach()];
      float* const earlier = &losses_[stage.from];
      for (std::size_t i = 0; i < stage.reach(); ++i) earlier[i] += per_width * std::abs(row[i]);
    }
    for (std::size_t slot = stage.first; slot < stage.end; ++slot) {
      losses_[slot] *= blocks_[slot / kPad].is_open[slot % kPad];
    }
  }
  for (std::size_t i = 0; i < bound_.move().size(); ++i) {
    losses_[i] *= narrow(bound_.move()[i].high - bound_.move()[i].low);
  }
  return losses_;
}

}  // namespace search::rates
