// The hash of a key. It is part of the format: docs/applications/filter.md defines it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace ouro::filter {

using Hash = std::uint64_t;

// The finaliser of SplitMix64, which is one to one.
constexpr Hash mix(Hash x) {
  x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9;
  x = (x ^ (x >> 27)) * 0x94D049BB133111EB;
  return x ^ (x >> 31);
}

constexpr Hash start_hash(std::uint64_t seed, std::size_t size) { return mix(seed + size); }

// Words are little-endian, as the runtime demands of the machine.
inline Hash hash_bytes(std::uint64_t seed, const unsigned char* key, std::size_t size) {
  Hash hash = start_hash(seed, size);
  std::size_t at = 0;
  for (std::uint64_t word = 0; size - at >= sizeof word; at += sizeof word) {
    std::memcpy(&word, key + at, sizeof word);
    hash = mix(hash ^ word);
  }
  if (at == size) return hash;
  std::uint64_t rest = 0;
  for (std::size_t k = size; k-- > at;) rest = rest << 8 | key[k];
  return mix(hash ^ rest);
}

// By its bits, since with denormals-are-zero a comparison would take a subnormal for zero too.
inline std::uint64_t canonical_bits(double number) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &number, sizeof bits);
  return bits << 1 == 0 ? 0 : bits;
}

inline Hash hash_row(Hash start, const double* row, std::size_t width) {
  for (std::size_t i = 0; i < width; ++i) start = mix(start ^ canonical_bits(row[i]));
  return start;
}

// Stage 0 is the front filter, 1 the backup, and the rest hold inserted keys.
constexpr Hash for_stage(Hash hash, std::size_t stage) {
  return stage == 0 ? hash : mix(hash + stage);
}

}  // namespace ouro::filter
