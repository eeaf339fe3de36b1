// What a bundle holds: well formed, and not yet checked. docs/reference/format.md describes the
// file.
//
// The tensor `layer.K.activation` has an activation's parameters:
//
//   leaky-relu   its slope, from 2^-20 to 1
//   clip         its two ends
//   elu          alpha, from 2^-20 to 4
//   exp          the top of its argument: 0, or the largest float32
//   power        -1, -1/2, 1/2, or a whole number from 2 to 8
//   sign         its value at zero
//
// The columns of a `product` are its two factors. Those of a `max` or a `log-sum` are a, b, and the
// same row of the node before. That is `sparse`, gives relu(a - b) or softplus(a - b), and has no
// other reader.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "bundle/certificate.h"
#include "bundle/container.h"
#include "bundle/integers.h"
#include "encoder.h"
#include "network.h"
#include "spec/spec.h"

namespace ouro {

const char* name_of(Arithmetic arithmetic);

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
