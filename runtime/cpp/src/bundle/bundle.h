// What a bundle holds: well formed, and not yet checked. docs/reference/format.md describes the
// file.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "bundle/container.h"
#include "bundle/integers.h"
#include "encoder.h"
#include "network.h"
#include "spec/spec.h"

namespace ouro {

const char* name_of(Arithmetic arithmetic);

// The proofs of all specs, one after another. Nothing here is trusted.
struct Certificate {
  static constexpr std::uint8_t kByTree = 0;         // One for each box.
  static constexpr std::uint8_t kBySigns = 1;        // Monotonicity.
  static constexpr std::uint8_t kBySharedTree = 2;   // Reachability: one for all of its boxes.
  static constexpr std::uint8_t kByMultipliers = 3;  // Reachability of a binary network.

  static constexpr std::uint8_t kByJointGraph = 4;   // Any spec: pairs and a tree for each box.
  static constexpr std::uint8_t kBySignsOnTree = 5;  // With a tree for each box, for dead neurons.
  static constexpr std::uint8_t kByTails = 6;   // Probability: a skipped leaf fails only in part.
  static constexpr std::uint8_t kByStages = 7;  // A loop.

  // The steps of a tree. A step of 0 or more splits that input.
  static constexpr std::int32_t kLeaf = -1;
  static constexpr std::int32_t kSkippedLeaf = -2;  // Counts against a probability.
  static constexpr std::int32_t kRefresh = -3;      // This and the rest: see reachability.cpp.
  static constexpr std::int32_t kTighten = -4;
  static constexpr std::int32_t kCase = -5;
  static constexpr std::int32_t kSplitNeuron = -6;
  static constexpr std::int32_t kHintedLeaf = -7;
  static constexpr std::int32_t kFeatures = -8;
  static constexpr std::int32_t kCutOff = -9;
  static constexpr std::int32_t kEmptyLeaf = -10;

  static constexpr std::int32_t kSlopeTrees =
      -16;  // These three: see monotonicity.cpp and slope_tree.cpp.
  static constexpr std::int32_t kSplitMove = -17;
  static constexpr std::int32_t kCountRises = -18;

  std::vector<std::uint8_t> methods;  // One for each spec.
  std::vector<std::int32_t> nodes;    // Trees in preorder: steps, each followed by its operands.
  std::vector<double> cuts;           // One for each split.
  std::vector<float> hints;           // In the order in which steps use them.
};

struct Bundle {
  Arithmetic arithmetic = Arithmetic::kFloat32;
  Encoder encoder;  // With one, the network's inputs are its features, and its centre is 0.
  Network network;
  std::optional<Integers> integers;  // For kInt. `network` is then a view: see integer_tensors.h.
  SpecSet specs;
  std::string spec_text;
  Certificate certificate;
  Certificate domain_tree;  // Of splits and leaves, to exclude overflow. With no node, one leaf.
  std::string digest;
  std::string notes;  // How the model was made. No part of the guarantee.

  // In integers: the most that the shift of that layer takes from a sum.
  double dropped(std::size_t layer) const {
    return integers && integers->layers[layer].shift > 0 ? integers->step(layer) : 0;
  }

  // In integers: a caller passes this input times 2^bits.
  int input_bits(std::size_t input) const {
    if (!integers) return 0;
    return encoder.empty() ? integers->inputs[input].bits : encoder[input].bits;
  }
};

Bundle read_bundle(Container container);

// Throws with `status` unless the model's guard can keep to the domain of these specs.
void confirm_domain_fits(const Bundle& bundle, const SpecSet& set, ouro_status status);

// Throws unless there is a curve of that name, which takes that many parameters.
void set_operator(Layer& layer, std::string_view name);
void set_activation(Layer& layer, std::string_view name, const std::vector<float>& parameters);

// Throws unless the network is what network.h describes.
void confirm_well_formed(const Network& network);

}  // namespace ouro
