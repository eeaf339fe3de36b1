// The proof of one stage. Each function throws ouroboros::Error.
//
// Segment k has the keys after last[k - 1], up to last[k]. It predicts, in exact integers,
//
//   top - ((((last - key) << shift) * slope) >> 64),
//
// with the same code here and in every kernel. No shift may lose a bit, so a segment's prediction
// never falls. It is then enough that the prediction is within the bound at both ends of every run
// of keys with one segment and one rank, which is one pass over the keys. The first stage predicts
// a key's segment in the second, and its "keys" are the second's `last`, so routing is proved in
// the same way. Signed and floating keys are first mapped to uint64 in their own order.
#pragma once

#include <string>

#include "keys.h"
#include "stage.h"

namespace ouro::index {

// The segments cover all 2^64 keys, and none of their predictions falls as the key rises.
void check_segments(const Stage& stage, const std::string& name);

// After that: for every key, `base` plus the number of `sorted` below it is within epsilon of its
// prediction.
void check_errors(const Stage& stage, const Numbers& sorted, const std::string& name,
                  std::size_t base = 0);

// Also that the array is one that an index takes.
void check_sorted(const ouro_keys& keys);

}  // namespace ouro::index
