// The hash of a key, and what is made of it. All this is part of the format.
//
// Arithmetic is modulo 2^64. top(x, n) is the upper half of the full product of x and n, mix is the
// finaliser of SplitMix64, G is 0x9E3779B97F4A7C15 and S is 0xD1342543DE82EF95.
//
// A key's bytes are its doubles or its uint64, little-endian. The hash starts as mix(seed + size),
// and each 8-byte word, padded with zeros, gives h = mix(h ^ word). The front filter uses h, the
// backup mix(h + 1), and inserted stages mix(h + 2) and on. A filter has h if, by its layout:
//
// 0. Bloom. For each probe, the bit top(h, bits) is set; after each, h = h * S + 1. With no probes
//    it has everything. A capacity at an `fpr` below about 0.0002 gets this layout.
// 1. Fuse. Three cells of `probes` bits XOR to the low bits of (g ^ g >> 32) * G >> 32, where g = h
//    * (mix(attempt) | 1). A segment has L = 2^(segment bits) cells, and all words but the last
//    hold n whole segments. The cells are a = top(g, (n - 2) * L), (a + L) ^ (g >> 18) % L and (a +
//    2 * L) ^ g % L.
// 2. Blocked. In the 256-bit block top(h, blocks), each 32-bit lane k has the bit (h * c) % 2^32 >>
//    27. c is the first 32 bits after the point of the square root of the k-th prime, made odd.
//
// A table's feature f has the weight at top(f, weights).
//
// - A run ends at each byte of the key, and at each of the 1 to 8 zeros that fill its last word;
//   zeros stand before it too. With w its bytes as a little-endian number, and u = 64 - 8 * run, f
//   = w * (G >> u | 1) << u.
// - For a grid's cell, f starts as (j + 1) * S, where j is the place of the grid's first shift.
//   Each input gives f = (f + (word >> shift)) * G. Its word is the uint64 key, or the bits of the
//   double x + origin.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace ouro::filter {

using Hash = std::uint64_t;
__extension__ using Wide = unsigned __int128;

// Odd factors that carry every bit of a word into its top bits.
constexpr Hash kGolden = 0x9E3779B97F4A7C15, kStep = 0xD1342543DE82EF95;

// A number below `end`, from the hash's top bits.
constexpr std::uint64_t below(Hash hash, std::uint64_t end) {
  return static_cast<std::uint64_t>(Wide{hash} * end >> 64);
}

// The finaliser of SplitMix64, which is one to one.
constexpr Hash mix(Hash x) {
  x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9;
  x = (x ^ (x >> 27)) * 0x94D049BB133111EB;
  return x ^ (x >> 31);
}

constexpr Hash start_hash(std::uint64_t seed, std::size_t size) { return mix(seed + size); }

// Words are little-endian, as the runtime demands of the machine.
template <class Word>
std::uint64_t word_at(const unsigned char* bytes) {
  Word word = 0;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

// The 0 to 7 bytes after the last whole word, padded with zeros. They come from loads that overlap,
// since a loop over them would be mispredicted.
inline std::uint64_t last_bytes(const unsigned char* key, std::size_t size) {
  if (size >= 8) return word_at<std::uint64_t>(key + size - 8) >> 8 >> 8 * (7 - size % 8);
  if (size >= 4) {
    return word_at<std::uint32_t>(key) | word_at<std::uint32_t>(key + size - 4) << 8 * (size - 4);
  }
  const auto byte = [key](std::size_t k) { return std::uint64_t{key[k]} << 8 * k; };
  return size == 0 ? 0 : byte(0) | byte(size / 2) | byte(size - 1);
}

inline Hash hash_bytes(std::uint64_t seed, const unsigned char* key, std::size_t size) {
  Hash hash = start_hash(seed, size);
  for (std::size_t k = 0; k < size / 8; ++k) hash = mix(hash ^ word_at<std::uint64_t>(key + 8 * k));
  // Where there are no last bytes the hash stays as it is. A mask does that without a branch.
  const Hash longer = mix(hash ^ last_bytes(key, size));
  return hash ^ ((hash ^ longer) & (0 - Hash{size % 8 != 0}));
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
