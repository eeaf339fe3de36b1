#include "rates/layout.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace search::rates {
namespace {

constexpr std::size_t kMostNeurons = 1 << 14;  // That a hint can name.
constexpr std::size_t kMostEntries = 1 << 22, kMostSquares = 512;

std::uint32_t bits_of(float number) {
  std::uint32_t bits = 0;
  std::memcpy(&bits, &number, sizeof bits);
  return bits;
}

// False if a sum reads a value twice: the checker takes those terms apart.
bool fill_in(Stage& stage, const Rows& slots) {
  const std::size_t width = stage.width(), reach = stage.reach();
  stage.wide_backwards.resize(width * reach);
  stage.wide_forwards.resize(width * reach);
  bool is_plain = true;
  for (std::size_t j = 0; j < stage.layer->outputs; ++j) {
    stage.layer->each_term(j, [&](std::size_t value, double weight) {
      const std::size_t i = slots[value] - stage.from;
      is_plain = is_plain && (weight == 0 || stage.wide_backwards[j * reach + i] == 0);
      stage.wide_forwards[i * width + j] = stage.wide_backwards[j * reach + i] += weight;
    });
  }
  const auto narrow = [](double w) { return std::abs(w) < 1e-20 ? 0 : static_cast<float>(w); };
  for (const double weight : stage.wide_backwards) stage.backwards.push_back(narrow(weight));
  for (const double weight : stage.wide_forwards) stage.forwards.push_back(narrow(weight));
  return is_plain;
}

}  // namespace

std::optional<Layout> Layout::of(const Relaxation& entered) {
  const Network& network = entered.network();
  if (network.neurons() > kMostNeurons) return {};
  Layout layout{&network, {}, {}, {}, {}};
  Rows slots, bending;
  for (std::size_t i = 0; i < network.inputs(); ++i) slots.push_back(i);
  std::size_t next = padded(network.inputs()), entries = 0;
  for (const Layer& layer : network.nodes) {
    if (layer.has_planes()) return {};
    std::size_t from = next, to = 0;
    for (std::size_t j = 0; j < (layer.is_dense() ? 1 : layer.outputs); ++j) {
      layer.each_term(j, [&](std::size_t value, double /*weight*/) {
        from = std::min(from, slots[value] / kPad * kPad);
        to = std::max(to, padded(slots[value] + 1));
      });
    }
    const Activation& act = layer.activation;
    const bool bends = act.curves() || act.clips() || act.leak != 1;
    if (bends) bending.push_back(layout.stages.size());
    layout.stages.push_back(
        {&layer, next, next + padded(layer.outputs), from, to, bends, {}, {}, {}, {}});
    Stage& stage = layout.stages.back();
    if ((entries += stage.width() * stage.reach()) > kMostEntries) return {};
    if (!fill_in(stage, slots)) return {};
    layout.per_width.resize(stage.end);
    for (std::size_t j = 0; j < layer.outputs; ++j) {
      const Neuron& at = entered.neurons()[layer.first + j];
      layout.per_width[next + j] =
          static_cast<float>(1 / (at.high - at.low + 1e-6 * at.size + 1e-18));
      slots.push_back(next + j);
    }
    next = stage.end;
  }
  if (bending.size() > 1) {
    const Stage &first = layout.stages[bending[0]], &second = layout.stages[bending[1]];
    const std::size_t value = network.inputs() + first.layer->first;
    const auto holds_it = [&](const auto& span) {
      return span.first <= value && value + first.layer->outputs <= span.first + span.second;
    };
    const Spans& sources = second.layer->sources;
    if (std::any_of(sources.begin(), sources.end(), holds_it) && second.to == first.end &&
        std::max(first.width(), second.width()) <= kMostSquares) {
      layout.centred = bending[0];
      layout.squared = bending[1];
    }
  }
  return layout;
}

float shortened(double number) {
  if (!(std::abs(number) > 1e-37)) return 0;
  const auto held = static_cast<float>(std::clamp(number, -1e38, 1e38));
  const std::uint32_t bits = (bits_of(held) + 0x8000) & 0xFFFF0000;
  float found = 0;
  std::memcpy(&found, &bits, sizeof found);
  return found;
}

std::int32_t word_of(std::size_t neuron, Kind kind, float number) {
  const auto head = static_cast<std::uint32_t>(neuron << 2) | static_cast<std::uint32_t>(kind);
  return static_cast<std::int32_t>(head << 16 | bits_of(number) >> 16);
}

}  // namespace search::rates
