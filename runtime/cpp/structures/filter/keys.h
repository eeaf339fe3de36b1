// The three kinds of key, and their hashes.
#pragma once

#include <cstddef>
#include <cstdint>

#include "hash.h"
#include "ouroboros_filter.h"

namespace ouro::filter {

enum class Kind : std::uint8_t { kColumns, kUint64, kBytes };

// Null if these are well-formed keys of that kind, with `width` columns or features.
const char* fault_in(const ouro_filter_keys& keys, Kind kind, std::size_t width) noexcept;

void hash_keys(const ouro_filter_keys& keys, Kind kind, std::uint64_t seed, std::size_t first,
               std::size_t count, Hash* hashes) noexcept;

inline bool has_nan(const double* numbers, std::size_t count) noexcept {
  bool found = false;
  for (std::size_t i = 0; i < count; ++i) found |= numbers[i] != numbers[i];
  return found;
}

}  // namespace ouro::filter
