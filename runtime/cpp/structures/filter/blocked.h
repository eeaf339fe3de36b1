// A blocked Bloom filter over hashes (Putze et al., 2007): a bit in each lane of one 32-byte block.
#pragma once

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

#include "hash.h"

namespace ouro::filter {

class Blocked {
 public:
  static constexpr std::uint32_t kLanes = 8;
  struct alignas(32) Block {
    std::uint32_t lanes[kLanes];
  };
  // A hash's bit in a lane is the top five bits of its product with that lane's factor. They are
  // the first 32 bits after the point of the square roots of the first primes, made odd.
  static constexpr std::uint32_t kFactors[kLanes] = {0x6A09E667, 0xBB67AE85, 0x3C6EF373,
                                                     0xA54FF53B, 0x510E527F, 0x9B05688D,
                                                     0x1F83D9AB, 0x5BE0CD19};
  static constexpr std::size_t kWords = sizeof(Block) / sizeof(std::uint64_t);

  // `words` are one or more whole blocks.
  explicit Blocked(const std::vector<std::uint64_t>& words) : blocks_(words.size() / kWords) {
    std::memcpy(blocks_.data(), words.data(), blocks_.size() * sizeof(Block));
    for (const Block& block : blocks_) passing_ += passing_in(block);
  }

  const Block& block_of(Hash hash) const noexcept { return blocks_[below(hash, blocks_.size())]; }

  bool has(Hash hash) const noexcept {
    const Block& block = block_of(hash);
    std::uint32_t all = 1;
    for (std::size_t lane = 0; lane < kLanes; ++lane)
      all &= block.lanes[lane] >> bit_in(lane, hash);
    return all != 0;
  }

  // Adds it, unless the rate would then be above `most`.
  bool add_within(Hash hash, double most) noexcept {
    Block& block = blocks_[below(hash, blocks_.size())];
    Block fuller = block;
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      fuller.lanes[lane] |= 1U << bit_in(lane, hash);
    }
    const Wide passing = passing_ - passing_in(block) + passing_in(fuller);
    if (rate_of(passing) > most) return false;
    block = fuller;
    passing_ = passing;
    return true;
  }

  // The chance that it passes a random hash.
  double rate() const noexcept { return rate_of(passing_); }

  std::vector<std::uint64_t> words() const {
    std::vector<std::uint64_t> words(word_count());
    std::memcpy(words.data(), blocks_.data(), blocks_.size() * sizeof(Block));
    return words;
  }
  std::size_t word_count() const noexcept { return blocks_.size() * kWords; }

 private:
  static std::uint32_t bit_in(std::size_t lane, Hash hash) noexcept {
    return kFactors[lane] * static_cast<std::uint32_t>(hash) >> 27;
  }

  // Of the 32^8 = 2^40 ways to pick a bit in each lane, those that find all of them set. The
  // hash reaches only 2^32 of the ways, so a rate from this is close, and not exact.
  static std::uint64_t passing_in(const Block& block) noexcept {
    std::uint64_t ways = 1;
    for (const std::uint32_t lane : block.lanes) ways *= std::bitset<32>(lane).count();
    return ways;
  }

  double rate_of(Wide passing) const noexcept {
    return static_cast<double>(passing) * 0x1p-40 / static_cast<double>(blocks_.size());
  }

  std::vector<Block> blocks_;
  Wide passing_ = 0;
};

}  // namespace ouro::filter
