// The proof of an index. Each function throws ouroboros::Error.
#pragma once

#include <string>

#include "stage.h"

namespace ouro::index {

// The segments cover all 2^64 keys, and none of their predictions falls as the key rises.
void check_segments(const Stage& stage, const std::string& name);

// After that: for every key, the number of `sorted` below it is within epsilon of its prediction.
void check_errors(const Stage& stage, const Key* sorted, std::size_t count,
                  const std::string& name);

void check_sorted(const Key* keys, std::size_t count);

}  // namespace ouro::index
