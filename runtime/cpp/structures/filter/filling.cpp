#include "filling.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace ouro::filter {
namespace {

constexpr std::uint64_t kUsualCapacity = 1024;
// Below this rate, blocks would need a third more bits than probes that go anywhere.
constexpr double kLeastBlockedRate = 2e-4;
// Room is planned for this part of the rate, since bits do not fall exactly as expected.
constexpr double kPlanned = 0.97;

// Graf and Lemire's sizes for three cells a key, here and in `fuse_cells`.
std::uint32_t segment_bits_for(std::size_t keys) {
  const double bits = std::log(std::max(static_cast<double>(keys), 2.0)) / std::log(3.33) + 2.25;
  return std::min(static_cast<std::uint32_t>(bits), Fuse::kMaxSegmentBits);
}

// A cell that only one hash uses can be set last, to suit it. So take such hashes out until none is
// left, and set their cells in the opposite order. False if some hashes share all of their cells.
bool solve(Fuse& fuse, const std::vector<Hash>& hashes) {
  std::vector<Hash> combined(fuse.cell_count());  // The XOR of the hashes that use a cell.
  std::vector<std::uint32_t> users(fuse.cell_count());
  for (const Hash hash : hashes) {
    for (const std::uint64_t cell : fuse.cells_of(fuse.spread(hash))) {
      combined[cell] ^= fuse.spread(hash);
      ++users[cell];
    }
  }
  std::vector<std::uint64_t> order, open;
  order.reserve(hashes.size());
  for (std::uint64_t next = 0; next < users.size(); ++next) {
    for (open.push_back(next); !open.empty();) {
      const std::uint64_t alone = open.back();
      open.pop_back();
      if (users[alone] != 1) continue;
      order.push_back(alone);
      for (const std::uint64_t cell : fuse.cells_of(combined[alone])) {
        if (--users[cell] == 1 && cell < next) open.push_back(cell);
        if (cell != alone) combined[cell] ^= combined[alone];
      }
    }
  }
  if (order.size() < hashes.size()) return false;
  for (auto cell = order.rbegin(); cell != order.rend(); ++cell) {
    fuse.settle(combined[*cell], *cell);
  }
  return true;
}

// A block's number of keys follows a Poisson law.
double blocked_rate(double keys_per_block) {
  double rate = 0, chance = std::exp(-keys_per_block), clear = 1;
  for (int keys = 1; keys < 512; ++keys) {
    chance *= keys_per_block / keys;
    clear *= 31.0 / 32;
    rate += chance * std::pow(1 - clear, Blocked::kLanes);
  }
  return rate;
}

// An empty set, and the words that it needs for each key.
std::pair<Stored, double> plan_with_room(double rate) {
  if (rate < kLeastBlockedRate) {
    const double probes = std::round(-std::log2(rate));
    return {{{}, Stored::kBloom, static_cast<std::uint32_t>(probes)},
            -probes / std::log1p(-std::pow(rate, 1 / probes)) / 64};
  }
  double low = 1, high = 128;
  while (high - low > 0.01) {
    const double middle = (low + high) / 2;
    (blocked_rate(middle) <= rate ? low : high) = middle;
  }
  return {{{}, Stored::kBlocked, Blocked::kLanes}, Blocked::kWords / low};
}

Stored set_with_room(const std::vector<Hash>& hashes, double rate, std::uint64_t capacity) {
  auto [empty, words_per_key] = plan_with_room(kPlanned * rate);
  const auto keys = static_cast<double>(std::max<std::uint64_t>(capacity, hashes.size()));
  for (auto blocks = static_cast<std::size_t>(keys * words_per_key / Blocked::kWords) + 1;;
       blocks += blocks / 64 + 1) {
    empty.words.assign(blocks * Blocked::kWords, 0);
    Hashed set(empty);
    const auto added = [&](Hash hash) { return set.add_within(hash, rate); };
    if (std::all_of(hashes.begin(), hashes.end(), added)) return set.stored();
  }
}

void drop_repeats(std::vector<Hash>& hashes) {
  std::sort(hashes.begin(), hashes.end());
  hashes.erase(std::unique(hashes.begin(), hashes.end()), hashes.end());
}

}  // namespace

std::uint64_t fuse_cells(std::size_t keys) {
  const double count = std::max(static_cast<double>(keys), 2.0);
  const double factor = std::max(1.125, 0.875 + 0.25 * std::log(1e6) / std::log(count));
  const std::uint32_t bits = segment_bits_for(keys);
  const std::uint64_t segments = (static_cast<std::uint64_t>(count * factor) >> bits) + 1;
  return std::max<std::uint64_t>(segments, 3) << bits;
}

Stored fixed_set(std::vector<Hash> hashes, double rate) {
  if (rate >= 1) return {};
  if (hashes.empty()) return {{0}, Stored::kBloom, 1};
  drop_repeats(hashes);  // In order, the first attempt also walks through memory in order.
  std::uint32_t bits = 1;
  while (bits < Fuse::kMaxBits && std::ldexp(1.0, -static_cast<int>(bits)) > rate) ++bits;
  const std::uint32_t segment_bits = segment_bits_for(hashes.size());
  // The first attempt nearly always succeeds. Every fourth adds a segment, so one of them will.
  for (std::uint32_t attempt = 0;; ++attempt) {
    const std::uint64_t more = std::uint64_t{attempt / 4} << segment_bits;
    const std::uint64_t words = ((fuse_cells(hashes.size()) + more) * bits + 63) / 64 + 1;
    Fuse fuse(std::vector<std::uint64_t>(words), bits, segment_bits, attempt);
    if (solve(fuse, hashes)) return {fuse.words(), Stored::kFuse, bits, segment_bits, attempt};
  }
}

Stored plain_set(std::vector<Hash> hashes, double rate, std::uint64_t capacity) {
  if (capacity == 0 && !hashes.empty()) return fixed_set(std::move(hashes), rate);
  drop_repeats(hashes);
  return set_with_room(hashes, rate, capacity == 0 ? kUsualCapacity : capacity);
}

}  // namespace ouro::filter
