// Reads an encoder from its tensors.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "bundle/container.h"
#include "encoder.h"

namespace ouro {

// Empty if the bundle has none. Otherwise it is what encoder.h describes, with at most kMaxWidth
// features in all.
Encoder read_encoder(Container& container);

// For an integer network, with the bits of each input.
void use_fixed_point(Encoder& encoder, const std::vector<std::int32_t>& bits);

std::size_t feature_count(const Encoder& encoder);

}  // namespace ouro
