#include "keys.h"

#include <algorithm>

namespace ouro::filter {

const char* fault_in(const ouro_filter_keys& keys, Kind kind, std::size_t width) noexcept {
  if (keys.count == 0) return nullptr;
  if ((keys.integers != nullptr) != (kind == Kind::kUint64) ||
      (keys.offsets != nullptr) != (kind == Kind::kBytes)) {
    return "the keys are not of the filter's kind";
  }
  if (keys.width != width || (width > 0 && keys.numbers == nullptr)) {
    return "the keys do not have the filter's number of columns or features";
  }
  if (kind != Kind::kBytes) return nullptr;
  if (!std::is_sorted(keys.offsets, keys.offsets + keys.count + 1)) return "the offsets fall";
  return keys.bytes == nullptr && keys.offsets[keys.count] > 0 ? "the bytes are null" : nullptr;
}

void hash_keys(const ouro_filter_keys& keys, Kind kind, std::uint64_t seed, std::size_t first,
               std::size_t count, Hash* hashes) noexcept {
  if (kind == Kind::kColumns) {
    const std::size_t width = keys.width;
    const Hash start = start_hash(seed, width * sizeof(double));
    for (std::size_t k = 0; k < count; ++k) {
      hashes[k] = hash_row(start, keys.numbers + (first + k) * width, width);
    }
  } else if (kind == Kind::kUint64) {
    const Hash start = start_hash(seed, sizeof(std::uint64_t));
    for (std::size_t k = 0; k < count; ++k) hashes[k] = mix(start ^ keys.integers[first + k]);
  } else {
    const auto* bytes = static_cast<const unsigned char*>(keys.bytes);
    for (std::size_t k = 0; k < count; ++k) {
      const std::size_t* ends = keys.offsets + first + k;
      hashes[k] = hash_bytes(seed, bytes + ends[0], ends[1] - ends[0]);
    }
  }
}

}  // namespace ouro::filter
