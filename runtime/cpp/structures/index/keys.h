// Keys of each type, as the whole numbers in the same order that segments are fitted to.
#pragma once

#include <algorithm>
#include <cstring>
#include <string_view>

#include "ouroboros_index.h"
#include "ouroboros_map.h"
#include "stage.h"

namespace ouro::index {

// A host's array of numbers.
class Numbers {
 public:
  explicit Numbers(const ouro_keys& keys) : keys_(keys) {}
  explicit Numbers(const std::vector<Key>& keys)
      : keys_{OURO_KEY_UINT64, keys.size(), keys.data()} {}

  std::size_t size() const { return keys_.count; }

  Key operator[](std::size_t at) const {
    if (keys_.type == OURO_KEY_UINT64) return static_cast<const Key*>(keys_.data)[at];
    if (keys_.type == OURO_KEY_INT64)
      return ouro_key_of_int64(static_cast<const std::int64_t*>(keys_.data)[at]);
    return ouro_key_of_double(static_cast<const double*>(keys_.data)[at]);
  }

  bool is_nan(std::size_t at) const {
    return keys_.type == OURO_KEY_FLOAT64 && is_of_nan((*this)[at]);
  }

  // Those lie beyond the two infinities.
  static bool is_of_nan(Key key) { return key < (Key{1} << 52) - 1 || key > Key{0xFFF} << 52; }

 private:
  ouro_keys keys_;
};

inline std::string_view text_of(const ouro_bytes& key) {
  return {static_cast<const char*>(key.data), key.size};
}

// A chunk is 7 bytes of a text from `depth` on, padded with zeros, and then the number of bytes
// that are left there, up to 8. Among texts that agree before `depth`, a lower chunk means a lower
// text. Equal chunks mean equal texts, unless both go on.
constexpr std::size_t kChunkBytes = 7;

inline bool goes_on(Key chunk) { return (chunk & 0xFF) == kChunkBytes + 1; }

inline Key chunk_of(std::string_view text, std::size_t depth) {
  const std::size_t left = text.size() - depth;
  Key bytes = 0;
  if (left > kChunkBytes) {
    std::memcpy(&bytes, text.data() + depth, sizeof bytes);
    return (__builtin_bswap64(bytes) & ~Key{0xFF}) | (kChunkBytes + 1);
  }
  for (std::size_t k = 0; k < left; ++k) {
    bytes |= Key{static_cast<unsigned char>(text[depth + k])} << (56 - 8 * k);
  }
  return bytes | left;
}

inline std::vector<Key> chunks_of(const ouro_bytes* keys, std::size_t count, std::size_t depth) {
  std::vector<Key> chunks(count);
  for (std::size_t k = 0; k < count; ++k) chunks[k] = chunk_of(text_of(keys[k]), depth);
  return chunks;
}

}  // namespace ouro::index
