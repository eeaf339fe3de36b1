// Reads a certificate from front to back. The leaves of a tree cover its root by construction: the
// checker makes each leaf's box itself, from the cuts above it.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "bundle/bundle.h"
#include "check/bounds.h"
#include "check/box.h"
#include "check/work.h"
#include "error.h"

namespace ouro {

class Proof {
 public:
  static constexpr int kMaxDepth = 512;

  Proof(const Certificate& certificate, const SpecSet& set, Work& work)
      : certificate_(certificate), tops_(tops_of(set)), work_(work) {}

  // For each side of the boxes to come, where its present values end. Returns the old ones.
  std::vector<double> use_tops(std::vector<double> tops) {
    return std::exchange(tops_, std::move(tops));
  }

  std::int32_t step(int depth) {
    if (depth > kMaxDepth) throw Error(OURO_ERROR_LIMIT, "a proof is more than 512 splits deep");
    work_.spend(64);
    return take(certificate_.nodes, nodes_, "the tree is cut short");
  }

  // Takes the next step only if it is that one.
  bool takes(std::int32_t wanted) {
    const bool is_next = nodes_ < certificate_.nodes.size() && certificate_.nodes[nodes_] == wanted;
    return is_next && step(0) == wanted;
  }

  std::size_t operand(std::size_t limit, const char* otherwise) {
    const std::int32_t value = step(0);
    if (value < 0 || static_cast<std::size_t>(value) >= limit) reject(otherwise);
    return static_cast<std::size_t>(value);
  }

  double cut() {
    const double cut = take(certificate_.cuts, cuts_, "the split has no cut");
    if (std::isnan(cut)) reject("the cut is outside its box");
    return cut;
  }

  struct Split {
    std::size_t input;
    Interval whole, lower, upper;
  };

  // Along a `whole` input only whole numbers are covered, so a cut at c leaves [low, c] and
  // [c + 1, high]. Along the others both parts hold c. A side with a missing value is cut
  // at the end of the domain, into its present values and the missing one.
  Split split(std::int32_t step, const Box& box, const std::vector<bool>& whole) {
    const auto input = static_cast<std::size_t>(step);
    if (step < 0 || input >= box.size()) reject("the split names no input");
    const Interval range = box[input];
    const double at = cut();
    if (!(range.low <= at && at < range.high)) reject("the cut is outside its box");
    if (has_missing(range)) {
      if (at != tops_[input]) reject("a missing value is not split off first");
      return {input, range, {range.low, at}, {kInfinity, kInfinity}};
    }
    if (whole[input] && at != std::floor(at)) reject("an integer input is cut at a fraction");
    return {input, range, {range.low, at}, {whole[input] ? at + 1 : at, range.high}};
  }

  double cut_of_sum() {
    const double at = cut();
    if (!(std::abs(at) < 0x1p128)) reject("the cut is outside its box");
    return at;
  }

  // Folds the next tree, of splits and leaves only, over `box`. `leaf(box, skipped)` gives a leaf's
  // result, and `join(input, lower, upper)` that of a split.
  template <class Leaf, class Join>
  // NOLINTNEXTLINE(misc-no-recursion): the depth is limited.
  auto fold(Box& box, const std::vector<bool>& whole, const Leaf& leaf, const Join& join,
            int depth = 0) -> decltype(leaf(box, false)) {
    work_.spend(box.size());
    const std::int32_t node = step(depth);
    if (node == Certificate::kLeaf || node == Certificate::kSkippedLeaf) {
      return leaf(box, node == Certificate::kSkippedLeaf);
    }
    const Split parts = split(node, box, whole);
    box[parts.input] = parts.lower;
    auto lower = fold(box, whole, leaf, join, depth + 1);
    box[parts.input] = parts.upper;
    auto upper = fold(box, whole, leaf, join, depth + 1);
    box[parts.input] = parts.whole;
    return join(parts.input, std::move(lower), std::move(upper));
  }

  // A count, and then that many operands, each with a number: n for a multiplier of neuron n, or
  // -1 - n for its slope.
  Hints hints(std::size_t neurons) {
    Hints hints(operand(2 * neurons + 1, "there are more hints than neurons"));
    for (Hint& each : hints) {
      const std::int32_t named = step(0);
      each = {static_cast<std::size_t>(named < 0 ? -1 - named : named), named < 0, 0};
      if (each.neuron >= neurons) reject("a hint names no neuron");
      each.number = hint();
    }
    return hints;
  }

  double hint() {
    const double hint = take(certificate_.hints, hints_, "the leaf lacks its hints");
    if (!std::isfinite(hint)) reject("a hint is not finite");
    return hint;
  }

  void finish() const {
    if (nodes_ != certificate_.nodes.size() || cuts_ != certificate_.cuts.size() ||
        hints_ != certificate_.hints.size()) {
      throw Error(OURO_ERROR_PROOF, "the certificate goes on after its last proof");
    }
  }

  [[noreturn]] void reject(const std::string& reason) const {
    throw Error(OURO_ERROR_PROOF, "at node " + std::to_string(nodes_) + ", " + reason);
  }

 private:
  template <class Item>
  Item take(const std::vector<Item>& items, std::size_t& taken, const char* otherwise) {
    if (taken == items.size()) reject(otherwise);
    return items[taken++];
  }

  const Certificate& certificate_;
  std::vector<double> tops_;
  Work& work_;
  std::size_t nodes_ = 0;
  std::size_t cuts_ = 0;
  std::size_t hints_ = 0;
};

}  // namespace ouro
