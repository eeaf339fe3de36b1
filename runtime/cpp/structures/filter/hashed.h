// A set of hashes with false positives, in any of its three layouts: a front or a backup filter.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <variant>
#include <vector>

#include "blocked.h"
#include "bloom.h"
#include "fuse.h"

namespace ouro::filter {

// As a bundle holds it.
struct Stored {
  enum Layout : std::uint32_t { kBloom, kFuse, kBlocked };

  // Null if the numbers and the words fit together.
  const char* fault() const noexcept {
    if (layout == kFuse) {
      const bool fits = probes >= 1 && probes <= Fuse::kMaxBits &&
                        segment_bits <= Fuse::kMaxSegmentBits &&
                        Fuse::segments_in(words.size(), probes, segment_bits) >= 3;
      return fits ? nullptr : "a fuse filter needs 1 to 32 bits a cell, and three whole segments";
    }
    if (layout > kBlocked || segment_bits != 0 || attempt != 0) return "an unknown layout";
    if (layout == kBlocked) {
      const bool fits =
          probes == Blocked::kLanes && !words.empty() && words.size() % Blocked::kWords == 0;
      return fits ? nullptr : "a blocked filter needs 8 probes, and whole blocks";
    }
    if (probes > kMaxProbes) return "a Bloom filter has at most 128 probes";
    return words.empty() == (probes == 0)
               ? nullptr
               : "a Bloom filter must have both bits and probes, or neither";
  }

  std::vector<std::uint64_t> words;
  std::uint32_t layout = kBloom;
  std::uint32_t probes = 0;  // For a fuse filter, the bits of a cell.
  std::uint32_t segment_bits = 0, attempt = 0;
};

class Hashed {
 public:
  // `stored` has no fault.
  explicit Hashed(Stored stored)
      : numbers_{stored.layout, stored.probes, stored.segment_bits, stored.attempt} {
    if (stored.layout == Stored::kFuse) {
      own_.emplace<Fuse>(std::move(stored.words), stored.probes, stored.segment_bits,
                         stored.attempt);
    } else if (stored.layout == Stored::kBlocked) {
      own_.emplace<Blocked>(stored.words);
    } else {
      own_.emplace<Bloom>(std::move(stored.words), stored.probes);
    }
  }

 private:
  // Unlike std::visit, it cannot throw.
  template <class Use>
  auto with_own(Use use) const {
    if (const Fuse* fuse = std::get_if<Fuse>(&own_)) return use(*fuse);
    if (const Blocked* blocked = std::get_if<Blocked>(&own_)) return use(*blocked);
    return use(*std::get_if<Bloom>(&own_));
  }

 public:
  // Null if it has another layout.
  template <class Layout>
  const Layout* as() const noexcept {
    return std::get_if<Layout>(&own_);
  }

  bool has(Hash hash) const noexcept {
    return with_own([hash](const auto& own) { return own.has(hash); });
  }

  void has_each(const Hash* hashes, std::size_t count, std::uint8_t* answers) const noexcept {
    with_own([=](const auto& own) {
      for (std::size_t k = 0; k < count; ++k) answers[k] = own.has(hashes[k]);
    });
  }

  // Adds it, if this layout takes keys and its rate stays at most `most`.
  bool add_within(Hash hash, double most) noexcept {
    if (Blocked* blocked = std::get_if<Blocked>(&own_)) return blocked->add_within(hash, most);
    Bloom* bloom = std::get_if<Bloom>(&own_);
    return bloom != nullptr && bloom->add_within(hash, most);
  }

  double rate() const noexcept {
    return with_own([](const auto& own) { return own.rate(); });
  }
  std::size_t word_count() const noexcept {
    return with_own([](const auto& own) { return own.word_count(); });
  }
  Stored stored() const {
    return {with_own([](const auto& own) { return own.words(); }), numbers_[0], numbers_[1],
            numbers_[2], numbers_[3]};
  }

 private:
  std::variant<Bloom, Fuse, Blocked> own_;
  std::uint32_t numbers_[4];  // Those of Stored, in its order.
};

}  // namespace ouro::filter
