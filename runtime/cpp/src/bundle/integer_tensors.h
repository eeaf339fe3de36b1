// The tensors of a bundle in integer arithmetic.
//
// `centre` and the biases are I64 and the weights I32, each with at most 24 significant bits. There
// are four more tensors, all I32:
//
//   input.bits    [inputs]   0 to 100; 0 for an integer input
//   input.shift   [inputs]   0 to 62
//   layer.shift   [layers]   0 to 62
//   output.bits   [1]        -100 to 100
#pragma once

#include "bundle/container.h"
#include "bundle/integers.h"
#include "encoder.h"
#include "network.h"

namespace ouro {

// `view` comes with its activations. It receives the same weights as float32 numbers, exactly, each
// layer's times its unit: the network that the checker bounds. Its inputs are what the first layer
// sees, so its centre is 0.
Integers read_integers(Container& container, Encoder& encoder, Network& view);

}  // namespace ouro
