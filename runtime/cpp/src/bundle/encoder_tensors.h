// Reads an encoder from its tensors.
//
// They take the place of `centre` and `input.shift`:
//
//   encoder.tables   I32 [inputs, 3]: its knots, its features, and 1 if it is a double.
//   encoder.knots    F64, input after input, increasing. Each is 0, or from 2^-400 to 2^400 in
//                    size. In integer arithmetic they are fixed-point numbers.
//   encoder.values   I32, input after input: a row of features for each knot, and one for a
//                    missing value. Each is below 2^23 in size.
//
// Missing values need an encoder. It does not go with `real` arithmetic, a binary network,
// `only_in_boxes` or a shared tree.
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
