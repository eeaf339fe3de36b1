// The tensors of a bundle in integer arithmetic.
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
