// The model that is learned from a sample of queries: built-in features, and a weight for each.
//
// A feature is a run of a few bytes of a text, or the cell of a grid that a row of numbers lies in.
// It is hashed to a slot of the table. A query passes if its slots' weights add up to more than the
// threshold. The sum is in integers, so every machine gives the same answer.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

#include "hash.h"
#include "kernel.h"
#include "keys.h"

namespace ouro::filter {

struct Features {
  static constexpr std::uint32_t kLeastRun = 2, kMaxRun = 4, kMaxSlotBits = 24, kMaxGrids = 16;
  // Added to an origin of this size, a subnormal is lost, and the sum is 0 or normal. So
  // flush-to-zero cannot move a number to another cell.
  static constexpr double kLeastOrigin = 0x1p-900;

  template <class Visit>
  void for_each_slot(const Key& key, Visit visit) const noexcept {
    if (run != 0) for_each_run(key, visit);
    if (!shifts.empty()) for_each_cell<1>(key, visit);
  }

  // A run ends at each byte of the key, and at each of the 1 to 8 zeros that fill its last word.
  // Zeros stand before it too. By whole words, the loop's end is as easy to predict as the hash's.
  template <class Visit>
  void for_each_run(const Key& key, Visit visit) const noexcept {
    // The product drops all but the low `run` bytes.
    const std::uint32_t factor = static_cast<std::uint32_t>(kGolden >> (64 - 8 * run) | 1)
                                 << (32 - 8 * run);
    const std::uint32_t unused = 32 - slot_bits, lead = 8 * (run - 1);
    std::uint64_t before = 0;
    const auto ending_in = [&](std::uint64_t word) {
      const std::uint64_t early = word << lead | before >> (64 - lead), late = word >> (32 - lead);
      for (int by = 0; by < 32; by += 8) {
        visit(static_cast<std::uint32_t>(early >> by) * factor >> unused);
        visit(static_cast<std::uint32_t>(late >> by) * factor >> unused);
      }
      before = word;
    };
    for (std::size_t k = 0; k < key.size / 8; ++k)
      ending_in(word_at<std::uint64_t>(key.bytes + 8 * k));
    ending_in(last_bytes(key.bytes, key.size));
  }

  // It goes on to the instance for the real number of inputs, whose loops are unrolled.
  template <std::size_t Inputs, class Visit>
  void for_each_cell(const Key& key, Visit visit) const noexcept {
    if constexpr (Inputs < kMaxInputs) {
      if (origins.size() > Inputs) return for_each_cell<Inputs + 1>(key, visit);
    }
    std::uint64_t words[Inputs] = {key.integer};
    for (std::size_t i = 0; i < Inputs && key.numbers != nullptr && !origins.empty(); ++i) {
      const double moved = key.numbers[i] + origins[i];  // It is never -0, as the origin is not 0.
      std::memcpy(&words[i], &moved, sizeof moved);
    }
    for (std::size_t first = 0; first < shifts.size(); first += Inputs) {
      std::uint64_t cell = (first + 1) * kStep;
      for (std::size_t i = 0; i < Inputs; ++i) {
        cell = (cell + (words[i] >> shifts[first + i])) * kGolden;
      }
      visit(cell >> (64 - slot_bits));
    }
  }

  std::uint32_t slot_bits = 0;       // From 1. There are 2^slot_bits slots.
  std::uint32_t run = 0;             // The bytes in a run, or 0 for no features of text.
  std::vector<double> origins;       // For each column. A uint64 key has none, and is one input.
  std::vector<std::uint8_t> shifts;  // For each grid, the low bits that each input drops: below 64.
};

struct Table {
  bool passes(const Key& key) const noexcept {
    std::int64_t score = 0;
    features.for_each_slot(key, [&](std::uint64_t slot) { score += weights[slot]; });
    return score > threshold;
  }

  std::size_t bytes() const noexcept {
    return sizeof *this + weights.capacity() + features.shifts.capacity() +
           features.origins.capacity() * sizeof(double);
  }

  bool operator==(const Table& other) const {
    return threshold == other.threshold && weights == other.weights &&
           features.run == other.features.run && features.origins == other.features.origins &&
           features.shifts == other.features.shifts;
  }

  Features features;
  std::vector<std::int8_t> weights;  // For each slot.
  std::int64_t threshold = 0;
};

}  // namespace ouro::filter
