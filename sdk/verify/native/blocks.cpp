#include "blocks.h"

#include <algorithm>

namespace search {

void Blocks::arrange(std::vector<Sum> sums) {
  std::stable_sort(sums.begin(), sums.end(),
                   [](const Sum& a, const Sum& b) { return a.from < b.from; });
  shapes_.clear();
  places_.clear();
  weights_.clear();
  for (std::size_t first = 0, end = 0; first < sums.size();) {
    const std::vector<std::uint32_t>& from = sums[first].from;
    while (end < sums.size() && sums[end].from == from) ++end;
    const std::size_t blocks = std::max<std::size_t>((end - first + kMostSums - 1) / kMostSums, 1);
    const std::size_t count = (end - first) / blocks;  // Even blocks keep the most sums going.
    if (!from.empty()) {
      shapes_.push_back(
          {static_cast<std::uint32_t>(count), static_cast<std::uint32_t>(from.size())});
      for (std::size_t n = 0; n < count; ++n) places_.push_back(sums[first + n].to);
      places_.insert(places_.end(), from.begin(), from.end());
    }
    for (std::size_t term = 0; term < from.size(); ++term) {
      for (std::size_t n = 0; n < count; ++n) weights_.push_back(sums[first + n].weights[term]);
    }
    first += count;
  }
}

}  // namespace search
