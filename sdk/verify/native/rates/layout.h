// A network of sums with fixed weights, laid out for vectors. Its values have slots, and each
// node's start a new block of them. Each node has one full matrix, over the slots that it may read.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "relaxation.h"

namespace search::rates {

struct Stage {
  const Layer* layer;
  std::size_t first, end;  // Its own slots. Both are whole blocks, as are the next two.
  std::size_t from, to;    // The slots that it may read.
  bool bends;
  Floats backwards, forwards;  // [own][read] and [read][own]
  Numbers wide_backwards, wide_forwards;

  std::size_t width() const { return end - first; }
  std::size_t reach() const { return to - from; }
  std::size_t neuron(std::size_t slot) const { return layer->first + slot - first; }
  std::size_t last() const { return first + layer->outputs; }
};

struct Layout {
  // Nothing, if the network has a product or is too large.
  static std::optional<Layout> of(const Relaxation& entered);

  std::size_t slots() const { return stages.back().end; }
  std::size_t slot_of(std::size_t neuron) const {
    const Stage& stage = stages[network->node_of(neuron)];
    return stage.first + neuron - stage.layer->first;
  }

  const Network* network;
  std::vector<Stage> stages;
  // The first two nodes that bend, if the second reads the first and nothing after it. Squares tie
  // the gates of these two together.
  std::optional<std::size_t> centred, squared;
  Floats per_width;  // For each slot: about 1 over the width of its sum in the whole box.
};

// A part of a certificate (see slope_tree.cpp in the checker).
struct Steps {
  std::vector<std::int32_t> nodes;
  Numbers cuts;
};
constexpr std::int32_t kLeaf = -1, kRefresh = -3, kTighten = -4, kSplitNeuron = -6,
                       kHintedLeaf = -7, kSplitMove = -17;

enum class Kind : std::uint8_t { kOnSum, kOnRate, kWeight, kCentre };

float shortened(double number);  // The nearest that a word can hold.
std::int32_t word_of(std::size_t neuron, Kind kind, float number);

}  // namespace search::rates
