// A set of small numbers, as bits.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace ouro {

class Marks {
 public:
  void clear(std::size_t limit) { words_.assign(limit / 64 + 1, 0); }
  void add(std::size_t n) { words_[n / 64] |= std::uint64_t{1} << n % 64; }

  // The least member from `n` on; or at least `end`, if there is none before that.
  std::size_t next(std::size_t n, std::size_t end) const {
    for (; n < end; n = (n | 63) + 1) {
      if (const std::uint64_t rest = words_[n / 64] >> n % 64) {
        return n + static_cast<std::size_t>(__builtin_ctzll(rest));
      }
    }
    return end;
  }

  std::size_t count(std::size_t first, std::size_t end) const {
    std::size_t found = 0;
    for (std::size_t n = first; n < end; n = (n | 63) + 1) {
      std::uint64_t rest = words_[n / 64] >> n % 64;
      if (end - n < 64) rest &= (std::uint64_t{1} << (end - n)) - 1;
      if (rest != 0) found += static_cast<std::size_t>(__builtin_popcountll(rest));
    }
    return found;
  }

 private:
  std::vector<std::uint64_t> words_;
};

}  // namespace ouro
