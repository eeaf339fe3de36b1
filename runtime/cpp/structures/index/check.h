// The proof of one stage. Each function throws ouroboros::Error.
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
