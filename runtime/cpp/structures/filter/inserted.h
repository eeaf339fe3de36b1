// Keys that came after the build: Bloom filters that double in size and halve in rate.
//
// A stage is at most half full, so with k probes its rate is at most 2^-k. Each has one probe more
// than the last, so together they stay below 2^(1 - k) for the first k: a tenth of the spec's rate.
#pragma once

#include <algorithm>
#include <vector>

#include "bloom.h"
#include "common/loading.h"

namespace ouro::filter {

class Inserted {
 public:
  Inserted() = default;

  // `saved` is the words of all stages. `built_words` is the size of the front and backup filters.
  Inserted(const std::vector<std::uint64_t>& saved, std::size_t built_words, double fpr)
      : first_words_(std::max<std::size_t>(built_words / 4, 64)) {
    while (20.0 / static_cast<double>(std::uint64_t{1} << first_probes_) > fpr) ++first_probes_;
    for (auto at = saved.begin(); at != saved.end();) {
      const auto words = static_cast<std::ptrdiff_t>(next_words());
      if (words > saved.end() - at) {
        structure::fail(OURO_ERROR_FORMAT, "'inserted.bits' ends inside a stage");
      }
      append({at, at + words});
      at += words;
      if (stages_.back().ones() > stages_.back().bits() / 2) {
        structure::fail(OURO_ERROR_PROOF, "a stage of inserted keys is more than half full");
      }
    }
  }

  bool empty() const noexcept { return stages_.empty(); }

  bool has(Hash hash) const noexcept {
    for (std::size_t k = stages_.size(); k-- > 0;) {
      if (stages_[k].has(for_stage(hash, kFirstStage + k))) return true;
    }
    return false;
  }

  void add(Hash hash) {
    if (empty() || stages_.back().ones() + stages_.back().probes() > stages_.back().bits() / 2) {
      append(std::vector<std::uint64_t>(next_words()));
    }
    stages_.back().add(for_stage(hash, kFirstStage + stages_.size() - 1));
  }

  const std::vector<Bloom>& stages() const noexcept { return stages_; }

 private:
  static constexpr std::size_t kFirstStage = 2;

  std::size_t next_words() const noexcept { return first_words_ << stages_.size(); }
  void append(std::vector<std::uint64_t> words) {
    const std::uint32_t probes = first_probes_ + static_cast<std::uint32_t>(stages_.size());
    stages_.emplace_back(std::move(words), probes);
  }

  std::vector<Bloom> stages_;
  std::size_t first_words_ = 0;
  std::uint32_t first_probes_ = 0;
};

}  // namespace ouro::filter
