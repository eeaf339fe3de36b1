// Filters that are in no registry, written from their papers. They share one hash.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

namespace peer {

using Point = std::array<double, 2>;
using Points = std::vector<Point>;
using Word = std::uint64_t;

inline Word scramble(Word x) {
  x = (x ^ (x >> 33)) * 0xFF51AFD7ED558CCD;
  x = (x ^ (x >> 33)) * 0xC4CEB9FE1A85EC53;
  return x ^ (x >> 33);
}

inline Word hash_of(const Point& point, Word seed = 1) {
  Word bits[2];
  std::memcpy(bits, point.data(), sizeof bits);
  return scramble(scramble(bits[0] + seed) ^ bits[1]);
}

// The last bytes come from loads that overlap, as in wyhash and XXH3.
inline Word hash_of(std::string_view key, Word seed = 1) {
  const auto load = [&](auto word, std::size_t at) {
    std::memcpy(&word, key.data() + at, sizeof word);
    return Word{word};
  };
  const std::size_t size = key.size();
  Word hash = seed * 0x9E3779B97F4A7C15 + (Word{size} << 56);
  if (size >= 8) {
    for (std::size_t at = 0; at + 8 < size; at += 8) hash = scramble(hash ^ load(Word{}, at));
    return scramble(hash ^ load(Word{}, size - 8));
  }
  hash = scramble(hash);
  if (size >= 4) return scramble(hash ^ load(0U, 0) ^ load(0U, size - 4) << 32);
  for (std::size_t at = 0; at < size; ++at) hash ^= load(std::uint8_t{}, at) << 8 * at;
  return scramble(hash);
}

inline std::size_t below(Word hash, std::size_t end) {
  __extension__ using Wide = unsigned __int128;
  return static_cast<std::size_t>(Wide{hash} * end >> 64);
}

class Bloom {
 public:
  Bloom(std::size_t count, double rate)
      : probes_(std::max(1L, std::lround(-std::log2(rate)))),
        words_(static_cast<std::size_t>(static_cast<double>(count) * bits_for(rate) / 64) + 1) {}

  void add(Word hash) {
    for (long k = 0; k < probes_; ++k) {
      const std::size_t bit = next(hash);
      words_[bit / 64] |= Word{1} << bit % 64;
    }
  }
  bool has(Word hash) const {
    Word all = 1;
    for (long k = 0; k < probes_; ++k) {
      const std::size_t bit = next(hash);
      all &= words_[bit / 64] >> bit % 64;
    }
    return all != 0;
  }
  std::size_t bytes() const { return 8 * words_.size(); }

 private:
  double bits_for(double rate) const {
    const auto probes = static_cast<double>(probes_);
    return -probes / std::log1p(-std::pow(rate, 1 / probes));
  }
  std::size_t next(Word& hash) const {
    return below(hash *= 0x9E3779B97F4A7C15, 64 * words_.size());
  }

  long probes_;
  std::vector<Word> words_;
};

// Almeida et al., 2007, with pybloom-live's growth, and rates that add up to the one asked for.
class Scalable {
 public:
  Scalable(const Points& keys, double rate) {
    rate *= 1 - kTightening;
    for (std::size_t at = 0, room = 100; at < keys.size(); room *= 4, rate *= kTightening) {
      Bloom& stage = stages_.emplace_back(room, rate);
      for (const std::size_t end = std::min(at + room, keys.size()); at < end; ++at) {
        stage.add(hash_of(keys[at]));
      }
    }
  }
  bool has(const Point& point) const {
    const Word hash = hash_of(point);
    return std::any_of(stages_.rbegin(), stages_.rend(),
                       [&](const Bloom& stage) { return stage.has(hash); });
  }
  std::size_t bytes() const {
    std::size_t sum = 0;
    for (const Bloom& stage : stages_) sum += stage.bytes();
    return sum;
  }

 private:
  static constexpr double kTightening = 0.9;
  std::vector<Bloom> stages_;
};

// A bit in each word of one 32-byte block (Putze et al., 2007). 10.5 bits a key give about 1%.
class Blocked {
 public:
  template <class Key>
  explicit Blocked(const std::vector<Key>& keys) : blocks_(keys.size() * 21 / 512 + 1) {
    for (const Key& key : keys) {
      add(hash_of(key));
    }
  }
  template <class Key>
  bool has(const Key& key) const {
    const Word hash = hash_of(key);
    const Lanes missing = bits(hash).words & ~blocks_[below(hash, blocks_.size())].words;
    Word parts[4];
    std::memcpy(parts, &missing, sizeof parts);
    return (parts[0] | parts[1] | parts[2] | parts[3]) == 0;
  }
  std::size_t bytes() const { return blocks_.size() * sizeof(Block); }

 private:
  using Lanes = std::uint32_t __attribute__((vector_size(32)));
  struct Block {
    Lanes words;
  };
  static Block bits(Word hash) {
    const Lanes odd = {0x6A09E667, 0xBB67AE85, 0x3C6EF373, 0xA54FF53B,
                       0x510E527F, 0x9B05688D, 0x1F83D9AB, 0x5BE0CD19};
    return {(Lanes{} + 1) << (odd * static_cast<std::uint32_t>(hash) >> 27)};
  }
  void add(Word hash) { blocks_[below(hash, blocks_.size())].words |= bits(hash).words; }
  std::vector<Block> blocks_;
};

// Three-wise, with 8-bit fingerprints (Graf and Lemire, 2022). The keys must differ.
class BinaryFuse {
 public:
  template <class Key>
  explicit BinaryFuse(const std::vector<Key>& keys) {
    const auto count = static_cast<double>(keys.size());
    segment_ = std::size_t{1} << static_cast<int>(std::log(count) / std::log(3.33) + 2.25);
    const double factor = std::max(1.125, 0.875 + 0.25 * std::log(1e6) / std::log(count));
    cells_.resize((static_cast<std::size_t>(count * factor) / segment_ + 1) * segment_);
    while (!peel(keys)) ++seed_;
  }
  template <class Key>
  bool has(const Key& key) const {
    return residue(hash_of(key, seed_)) == 0;
  }
  std::size_t bytes() const { return cells_.size(); }

 private:
  std::array<std::size_t, 3> places(Word hash) const {
    const std::size_t first = below(hash, cells_.size() - 2 * segment_), mask = segment_ - 1;
    return {first, (first + segment_) ^ (hash >> 18 & mask),
            (first + 2 * segment_) ^ (hash & mask)};
  }
  std::uint8_t residue(Word hash) const {
    const auto [a, b, c] = places(hash);
    return static_cast<std::uint8_t>(hash ^ hash >> 32 ^ cells_[a] ^ cells_[b] ^ cells_[c]);
  }

  template <class Key>
  bool peel(const std::vector<Key>& keys) {
    std::vector<Word> combined(cells_.size());
    std::vector<int> users(cells_.size());
    std::vector<std::size_t> open, order;
    const auto toggle = [&](Word hash, int change) {
      for (const std::size_t at : places(hash)) {
        combined[at] ^= hash;
        if ((users[at] += change) == 1) open.push_back(at);
      }
    };
    for (const Key& key : keys) toggle(hash_of(key, seed_), 1);
    while (!open.empty()) {
      const std::size_t at = open.back();
      open.pop_back();
      if (users[at] != 1) continue;
      const Word hash = combined[at];
      toggle(hash, -1);
      combined[at] = hash;
      order.push_back(at);
    }
    if (order.size() < keys.size()) return false;
    for (auto at = order.rbegin(); at != order.rend(); ++at) cells_[*at] = residue(combined[*at]);
    return true;
  }

  std::vector<std::uint8_t> cells_;
  std::size_t segment_;
  Word seed_ = 1;
};

// A bit for each cell of the bounding box that holds a key, before a Bloom filter.
class Grid {
 public:
  Grid(const Points& keys, const Point& low, const Point& high, std::size_t side, double rate)
      : low_(low), side_(side), cells_(side * side) {
    for (std::size_t i = 0; i < 2; ++i) scale_[i] = static_cast<double>(side) / (high[i] - low[i]);
    for (const Point& key : keys) cells_[cell_of(key)] = true;
    const auto used = static_cast<double>(std::count(cells_.begin(), cells_.end(), true));
    bloom_ = {keys.size(), std::min(rate * static_cast<double>(cells_.size()) / used, 0.99)};
    for (const Point& key : keys) bloom_.add(hash_of(key));
  }
  bool has(const Point& point) const {
    return cells_[cell_of(point)] && bloom_.has(hash_of(point));
  }
  std::size_t bytes() const { return cells_.size() / 8 + bloom_.bytes(); }

 private:
  std::size_t cell_of(const Point& point) const {
    const auto along = [&](std::size_t i) {
      const double last = static_cast<double>(side_) - 1;
      return static_cast<std::size_t>(std::clamp((point[i] - low_[i]) * scale_[i], 0.0, last));
    };
    return along(0) * side_ + along(1);
  }

  Point low_, scale_{};
  std::size_t side_;
  std::vector<bool> cells_;
  Bloom bloom_{0, 0.5};
};

}  // namespace peer
