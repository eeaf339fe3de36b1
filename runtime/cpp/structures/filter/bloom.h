// A Bloom filter over hashes. Its probes go anywhere, which keeps it small at low rates.
#pragma once

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "hash.h"

namespace ouro::filter {

constexpr std::uint32_t kMaxProbes = 128;

// With no probes it passes everything, and needs no words.
class Bloom {
 public:
  Bloom() = default;
  Bloom(std::vector<std::uint64_t> words, std::uint32_t probes)
      : words_(std::move(words)), probes_(probes) {
    for (const std::uint64_t word : words_) ones_ += std::bitset<64>(word).count();
  }

  // A branch on each probe would be mispredicted about once a query, which costs more than eight.
  bool has(Hash hash) const noexcept {
    const std::uint64_t size = bits();
    std::uint64_t all = 1;
    for (std::uint32_t done = 1; done <= probes_; ++done) {
      const std::uint64_t bit = next_bit(hash, size);
      all &= words_[bit / 64] >> (bit % 64);
      if (done % 8 == 0 && all == 0) break;
    }
    return all != 0;
  }

  void add(Hash hash) noexcept {
    for (std::uint32_t k = 0; k < probes_; ++k) {
      const std::uint64_t bit = next_bit(hash, bits());
      ones_ += ~words_[bit / 64] >> (bit % 64) & 1;
      words_[bit / 64] |= std::uint64_t{1} << (bit % 64);
    }
  }

  // Adds it, unless the rate might then be above `most`.
  bool add_within(Hash hash, double most) noexcept {
    if (rate_of(ones_ + probes_) > most) return false;
    add(hash);
    return true;
  }

  // The chance that it passes a random hash.
  double rate() const noexcept { return rate_of(ones_); }

  const std::vector<std::uint64_t>& words() const noexcept { return words_; }
  std::size_t word_count() const noexcept { return words_.size(); }
  std::uint64_t bits() const noexcept { return 64 * std::uint64_t{words_.size()}; }
  std::uint64_t ones() const noexcept { return ones_; }
  std::uint32_t probes() const noexcept { return probes_; }

 private:
  static std::uint64_t next_bit(Hash& hash, std::uint64_t size) noexcept {
    return below(std::exchange(hash, hash * kStep + 1), size);
  }

  double rate_of(std::uint64_t ones) const noexcept {
    double rate = 1;
    for (std::uint32_t k = 0; k < probes_; ++k) {
      rate *= static_cast<double>(ones) / static_cast<double>(bits());
    }
    return rate;
  }

  std::vector<std::uint64_t> words_;
  std::uint64_t ones_ = 0;
  std::uint32_t probes_ = 0;
};

}  // namespace ouro::filter
