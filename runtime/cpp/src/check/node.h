// A node, as the checker sees it. It takes the values h that it reads to sums z, each with an
// unknown rounding error e in it, and then through its curve.
//
// The passes in bounds.cpp, lines.cpp, slopes.cpp and monotonicity.cpp know only the wiring, and
// leave the arithmetic to dense.h, sparse.h, product.h and maximum.h.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "check/curve.h"
#include "network.h"

namespace ouro {

// The checker's own sums are doubles, rounded to nearest. It gives away a share of the summed sizes
// of their terms: this one, or more in a graph (see `slack_for`). And it gives away kUnderflow for
// results too small for a normal double, which may be flushed: fewer than 2^32 of them, each off by
// 2^-1022 and then multiplied by a number below 2^129.
constexpr double kLeastSlack = 0x1p-36;
constexpr double kUnderflow = 0x1p-800;

constexpr double kMaxSize = 0x1p127;  // Half of where float32 overflows.

// Flushing a subnormal moves it by less than 2^-126. That can happen to a value h (an input also on
// the way through centring), a weight, a bias, each product and each partial sum.
constexpr double kFlush = 0x1p-120;

// Whatever the order, each of the n + 1 terms of a float32 sum passes through at most n + 1
// roundings, each by a factor within 1 +- u, where u = 2^-24. So the sum is off by at most
// (n + 1) u / (1 - (n + 1) u) of its terms' sizes. Passing n + 2 covers rounding in this formula.
inline double share_lost(std::size_t roundings) {
  const double steps = static_cast<double>(roundings) * 0x1p-24;
  return steps / (1 - steps);
}

// The larger of a neuron's own rounding term and its deviation, so that a proof covers both the run
// and the source. `terms` is the summed size of its terms, and `flushed` what subnormals can add.
inline double with_deviation(double own, const Layer& layer, std::size_t j, double terms,
                             double flushed) {
  if (layer.deviation.empty()) return own;
  const auto [share, amount] = layer.deviation[j];
  return std::max(own, (share * terms + amount) * (1 + kLeastSlack) + flushed);
}

// A product of two intervals is least, and greatest, at a pair of their ends. Whatever uses the
// result pays for its rounding.
inline Interval times(const Interval& a, const Interval& b) {
  const double p = a.low * b.low, q = a.high * b.low, r = a.low * b.high, s = a.high * b.high;
  return {std::min(std::min(p, q), std::min(r, s)), std::max(std::max(p, q), std::max(r, s))};
}

// A sum of products of a weight and an interval. Each end pays for the rounding of its own terms
// only, so an end that is exactly 0 stays within kUnderflow of it.
struct IntervalSum {
  Interval ends, sizes;
  double size = 0;

  void add(double weight, const Interval& term) {
    const double pair[] = {term.low, term.high};  // A branch on the sign would be mispredicted.
    const double low = weight * pair[!(weight > 0)], high = weight * pair[weight > 0];
    add({{low, high}, {std::abs(low), std::abs(high)}, std::max(std::abs(low), std::abs(high))});
  }

  void add(const IntervalSum& more) {
    ends = {ends.low + more.ends.low, ends.high + more.ends.high};
    sizes = {sizes.low + more.sizes.low, sizes.high + more.sizes.high};
    size += more.size;
  }

  Interval range(double slack) const {
    return {ends.low - (slack * sizes.low + kUnderflow),
            ends.high + (slack * sizes.high + kUnderflow)};
  }
};

// Which way a value can move between two runs. Neither bit: it stays as it is.
constexpr unsigned kRises = 1, kFalls = 2;

// Unless a comment says otherwise, an array has an entry for each value read, or for each sum.
class Node {
 public:
  // The layer must outlive it.
  Node(const Layer& layer, Arithmetic arithmetic)
      : layer_(layer),
        float32_(arithmetic == Arithmetic::kFloat32),
        bias_(layer.bias.begin(), layer.bias.end()),
        remainder_(layer.outputs),
        curve_(curve_of(layer, arithmetic != Arithmetic::kReal)) {}
  virtual ~Node() = default;

  const Layer& layer() const { return layer_; }
  const Curve& curve() const { return *curve_; }
  // Of one term of one sum, and of one pass over all, in multiply-adds.
  std::size_t term_cost() const { return layer_.is_dense() ? 1 : 8; }
  std::size_t cost() const { return term_cost() * layer_.inputs * layer_.outputs; }

  // For assembly.cpp, whose graphs have curves that no network has.
  void use(std::unique_ptr<const Curve> curve) { curve_ = std::move(curve); }

  // If so, the ranges that it is given are those of the sums of the neurons that it reads.
  virtual bool reads_sums() const { return false; }

  // Whether a linear bound on that sum may do better than intervals. Soundness does not depend on
  // it.
  virtual bool wants_lines(std::size_t /*j*/, const Interval& sum) const {
    return curve_->bends_inside(sum);
  }

  struct Sum {
    Interval range;   // Holds z, rigorously.
    double rounding;  // At least |e|.
    double size;      // At least the sum of |w| |h|, |b|, |e| and the remainder.
  };
  virtual void enclose(const std::vector<Interval>& read, std::vector<Sum>& sums) const = 0;

  // Each sum is within its `remainder` of W h + bias + e. For a product or a twin, those three and
  // its slopes hold only where h is in the ranges that this was last given.
  virtual void linearise(const std::vector<Interval>& /*read*/) {}
  virtual bool has_fixed_weights() const { return true; }
  const double* bias() const { return bias_.data(); }
  const double* remainder() const { return remainder_.data(); }

  // From multiples m of the sums to m W, which it adds to an entry for each value of the network.
  // Its cost is that of the rows whose multiple is not 0.
  virtual void pull_back(const double* on_sums, const std::vector<std::size_t>& reads,
                         double* on_values) const = 0;

  // The rates of the sums, from the rates of what it reads.
  virtual void push_rates(const std::vector<Interval>& read,
                          std::vector<IntervalSum>& sums) const = 0;

  // From an output's slopes along the sums to those along what it reads, from entry `first` on.
  virtual void pull_slopes(const std::vector<Interval>& sums, std::size_t first,
                           std::vector<IntervalSum>& read) const = 0;

  // Which way each of its values can move, from kRises and kFalls for what it reads.
  //
  // Inference does the same operations in the same order in both runs. Each of those in a sum (a
  // multiply-add, an add, a flush, a shift) keeps the order of its operands, or mirrors it for a
  // negative weight, as long as nothing overflows. A maximum keeps the order of both operands.
  // So does a product if no factor is negative: 0 <= a <= a' and 0 <= b <= b' give a b <= a' b',
  // and it is rounded once.
  std::vector<unsigned> moves(const std::vector<unsigned>& read, bool reads_no_negative) const {
    std::vector<unsigned> own(layer_.outputs);
    const bool keeps_order =
        curve_->keeps_order() &&
        (layer_.has_weights() || layer_.op == Operator::kMax ||
         (layer_.op == Operator::kProduct && reads_no_negative && layer_.deviation.empty()));
    for (std::size_t j = 0, term = 0; j < layer_.outputs; ++j) {
      for (std::size_t i = 0; i < layer_.inputs; ++i, ++term) {
        const unsigned ways = read[layer_.is_dense() ? i : term];
        const float weight = layer_.has_weights() ? layer_.weight[term] : (i < 2 ? 1.0F : 0.0F);
        const unsigned mirrored = ((ways & kRises) << 1) | ((ways & kFalls) >> 1);
        if (weight != 0) own[j] |= weight > 0 ? ways : mirrored;
      }
      if (own[j] != 0 && !keeps_order) own[j] = kRises | kFalls;
    }
    return own;
  }

 protected:
  const Layer& layer_;
  bool float32_;
  std::vector<double> bias_, remainder_;

 private:
  std::unique_ptr<const Curve> curve_;
};

// In integers, a sum loses only what is `dropped` by its shift.
std::unique_ptr<Node> make_node(const Layer& layer, Arithmetic arithmetic, double dropped = 0);

}  // namespace ouro
