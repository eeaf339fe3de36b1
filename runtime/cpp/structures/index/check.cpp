#include "check.h"

#include <algorithm>

#include "common/loading.h"

namespace ouro::index {

using std::to_string;
using structure::fail;

void check_segments(const Stage& stage, const std::string& name) {
  if (stage.last.empty() || stage.last.back() != kLastKey) {
    fail(OURO_ERROR_PROOF, name + ": the segments end before the last key, 2^64 - 1");
  }
  for (std::size_t k = 0; k < stage.last.size(); ++k) {
    if (k > 0 && stage.last[k - 1] >= stage.last[k]) {
      fail(OURO_ERROR_PROOF, name + ": segment " + to_string(k) + " is out of order");
    }
    const Key first = k == 0 ? 0 : stage.last[k - 1] + 1;
    if (stage.last[k] - first > kLastKey >> stage.segments[k].shift()) {
      fail(OURO_ERROR_PROOF, name + ": segment " + to_string(k) + " overflows in its shift");
    }
  }
}

// Walks through all keys in runs that have one segment and one rank. On a run the prediction never
// falls, so it is within epsilon of the rank everywhere if it is at both ends.
void check_errors(const Stage& stage, const Key* sorted, std::size_t count,
                  const std::string& name) {
  const auto epsilon = static_cast<std::int64_t>(stage.epsilon);
  std::size_t rank = 0, k = 0;
  for (Key low = 0;;) {
    while (rank < count && sorted[rank] < low) ++rank;
    const Key last = stage.last[k], high = rank < count ? std::min(sorted[rank], last) : last;
    for (const Key key : {low, high}) {
      const std::int64_t predicted = stage.segments[k].predict(last - key);
      if (std::abs(predicted - static_cast<std::int64_t>(rank)) > epsilon) {
        fail(OURO_ERROR_PROOF, name + ": for the key " + to_string(key) + " it predicts " +
                                   to_string(predicted) + ", which is not within " +
                                   to_string(epsilon) + " of " + to_string(rank));
      }
    }
    if (high == kLastKey) return;
    if (high == last) ++k;
    low = high + 1;
  }
}

void check_sorted(const Key* keys, std::size_t count) {
  const auto at = static_cast<std::size_t>(std::is_sorted_until(keys, keys + count) - keys);
  if (at < count) {
    fail(OURO_ERROR_ARGUMENT, "the keys are not sorted: " + to_string(keys[at]) + " at position " +
                                  to_string(at) + " (from 0) follows " + to_string(keys[at - 1]));
  }
}

}  // namespace ouro::index
