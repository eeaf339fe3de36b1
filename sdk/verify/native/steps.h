// A part of a certificate. The runtime's bundle/certificate.h has the meaning of each step.
#pragma once

#include <cstdint>
#include <vector>

#include "relaxation.h"

namespace search {

constexpr std::int32_t kLeaf = -1, kRefresh = -3, kCase = -5, kSplitNeuron = -6, kHintedLeaf = -7,
                       kCutOff = -9, kEmptyLeaf = -10;
constexpr int kMaxDepth = 512;

struct Steps {
  std::vector<std::int32_t> nodes;
  Numbers cuts;
  Floats hints;

  void write(const Hints& some) {
    nodes.push_back(static_cast<std::int32_t>(some.size()));
    for (const auto& [named, number] : some) {
      nodes.push_back(named);
      hints.push_back(number);
    }
  }

  void write(const Steps& more) {
    nodes.insert(nodes.end(), more.nodes.begin(), more.nodes.end());
    cuts.insert(cuts.end(), more.cuts.begin(), more.cuts.end());
    hints.insert(hints.end(), more.hints.begin(), more.hints.end());
  }

  void split_neuron(std::size_t neuron, double cut) {
    nodes.insert(nodes.end(), {kSplitNeuron, static_cast<std::int32_t>(neuron)});
    cuts.push_back(cut);
  }

  // The next subtree is for what lies beyond the cut, at that end of the neuron's range.
  void cut_off(std::size_t neuron, bool high, double cut) {
    nodes.insert(nodes.end(), {kCutOff, static_cast<std::int32_t>(2 * neuron + high)});
    cuts.push_back(cut);
  }
};

}  // namespace search
