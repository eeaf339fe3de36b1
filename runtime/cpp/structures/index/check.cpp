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
void check_errors(const Stage& stage, const Numbers& sorted, const std::string& name,
                  std::size_t base) {
  const std::size_t count = sorted.size();
  const auto epsilon = static_cast<std::int64_t>(stage.epsilon);
  std::size_t rank = 0, k = 0;
  for (Key low = 0;;) {
    while (rank < count && sorted[rank] < low) ++rank;
    const Key last = stage.last[k], high = rank < count ? std::min(sorted[rank], last) : last;
    for (const Key key : {low, high}) {
      const std::int64_t predicted = stage.segments[k].predict(last - key);
      if (std::abs(predicted - static_cast<std::int64_t>(base + rank)) > epsilon) {
        fail(OURO_ERROR_PROOF, name + ": for the key " + to_string(key) + " it predicts " +
                                   to_string(predicted) + ", which is not within " +
                                   to_string(epsilon) + " of " + to_string(base + rank));
      }
    }
    if (high == kLastKey) return;
    if (high == last) ++k;
    low = high + 1;
  }
}

void check_sorted(const ouro_keys& keys) {
  if (static_cast<unsigned>(keys.type) > OURO_KEY_BYTES)
    fail(OURO_ERROR_ARGUMENT, "the keys have no known type");
  if (keys.data == nullptr && keys.count > 0) fail(OURO_ERROR_ARGUMENT, "the keys are null");
  if (keys.count > kMaxKeys) fail(OURO_ERROR_LIMIT, "more than 2,000,000,000 keys");
  const auto refuse = [](const char* fault, std::size_t at, const char* more) {
    fail(OURO_ERROR_ARGUMENT, fault + (" at position " + to_string(at)) + " (from 0) " + more);
  };
  const auto* texts = static_cast<const ouro_bytes*>(keys.data);
  const Numbers numbers(keys);
  const bool is_text = keys.type == OURO_KEY_BYTES;
  for (std::size_t at = 0; at < keys.count; ++at) {
    if (is_text && texts[at].data == nullptr && texts[at].size > 0)
      refuse("the key", at, "is null");
    if (numbers.is_nan(at)) refuse("the key", at, "is NaN");
    if (at > 0 &&
        (is_text ? text_of(texts[at]) < text_of(texts[at - 1]) : numbers[at] < numbers[at - 1])) {
      refuse("the keys are not sorted: the one", at,
             is_text ? "is below the one before it, byte by byte, as for `LC_ALL=C sort`"
                     : "is below the one before it");
    }
  }
}

}  // namespace ouro::index
