// A binary fuse filter over hashes (Graf and Lemire, 2022), with cells of any number of bits.
//
// A hash passes if its three cells XOR to its fingerprint. Whatever the cells hold, a random
// fingerprint does so once in 2^bits. It takes no key after it is built.
#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>
#include <vector>

#include "hash.h"

namespace ouro::filter {

class Fuse {
 public:
  static constexpr std::uint32_t kMaxBits = 32, kMaxSegmentBits = 18;

  // The last word holds no cell, so that any cell can be read with one load of eight bytes.
  static std::uint64_t segments_in(std::size_t words, std::uint32_t bits,
                                   std::uint32_t segment_bits) noexcept {
    return words == 0 ? 0 : 64 * std::uint64_t{words - 1} / bits >> segment_bits;
  }

  // `words` hold at least three segments. Each `attempt` gives the hashes other cells.
  Fuse(std::vector<std::uint64_t> words, std::uint32_t bits, std::uint32_t segment_bits,
       std::uint32_t attempt)
      : words_(std::move(words)),
        starts_((segments_in(words_.size(), bits, segment_bits) - 2) << segment_bits),
        segment_(std::uint64_t{1} << segment_bits),
        multiplier_(mix(attempt) | 1),
        bits_(bits),
        mask_(UINT32_MAX >> (kMaxBits - bits)) {}

  bool has(Hash hash) const noexcept { return residue(spread(hash)) == 0; }
  double rate() const noexcept { return std::ldexp(1.0, -static_cast<int>(bits_)); }

  const std::vector<std::uint64_t>& words() const noexcept { return words_; }
  std::size_t word_count() const noexcept { return words_.size(); }

  // For the builder. The others take what `spread` returns.
  Hash spread(Hash hash) const noexcept { return hash * multiplier_; }
  std::uint64_t cell_count() const noexcept { return starts_ + 2 * segment_; }

  // One in each of three segments in a row.
  std::array<std::uint64_t, 3> cells_of(Hash spread) const noexcept {
    const std::uint64_t first = below(spread, starts_), within = segment_ - 1;
    return {first, (first + segment_) ^ (spread >> kMaxSegmentBits & within),
            (first + 2 * segment_) ^ (spread & within)};
  }

  // Makes the hash pass, by changing one of its cells.
  void settle(Hash spread, std::uint64_t cell) noexcept {
    const std::uint64_t at = cell * bits_;
    const std::uint64_t word = eight_bytes(at / 8) ^ std::uint64_t{residue(spread)} << at % 8;
    std::memcpy(reinterpret_cast<char*>(words_.data()) + at / 8, &word, sizeof word);
  }

 private:
  std::uint64_t eight_bytes(std::uint64_t first) const noexcept {
    std::uint64_t word = 0;
    std::memcpy(&word, reinterpret_cast<const char*>(words_.data()) + first, sizeof word);
    return word;
  }

  std::uint32_t residue(Hash spread) const noexcept {
    const auto read = [&](std::uint64_t cell) {
      const std::uint64_t at = cell * bits_;
      return eight_bytes(at / 8) >> at % 8;
    };
    const auto [a, b, c] = cells_of(spread);
    const std::uint64_t fingerprint = (spread ^ spread >> 32) * kGolden >> 32;
    return static_cast<std::uint32_t>(fingerprint ^ read(a) ^ read(b) ^ read(c)) & mask_;
  }

  std::vector<std::uint64_t> words_;
  std::uint64_t starts_;  // The cells that can be a hash's first.
  std::uint64_t segment_, multiplier_;
  std::uint32_t bits_, mask_;
};

}  // namespace ouro::filter
