// The three kinds of key, and their hashes.
#pragma once

#include <cstddef>
#include <cstdint>

#include "hash.h"
#include "ouroboros_filter.h"

namespace ouro::filter {

enum class Kind : std::uint8_t { kColumns, kUint64, kBytes };

// One key or query. Fields that its kind does not use are zero.
struct Key {
  const double* numbers = nullptr;  // Columns, or features.
  std::uint64_t integer = 0;
  const unsigned char* bytes = nullptr;
  std::size_t size = 0;
};

inline Key key_at(const ouro_filter_keys& keys, std::size_t at) noexcept {
  Key key{keys.numbers + at * keys.width};
  if (keys.integers != nullptr) key.integer = keys.integers[at];
  if (keys.offsets != nullptr) {
    key.bytes = static_cast<const unsigned char*>(keys.bytes) + keys.offsets[at];
    key.size = keys.offsets[at + 1] - keys.offsets[at];
  }
  return key;
}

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
