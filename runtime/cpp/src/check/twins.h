// Two neurons a and b with the same curve, whose sums stay close: the same neuron in two runs, or
// in two versions of a network. Bounding each on its own would lose far more than they can differ.
//
// For a scale k, let d = z_b - k z_a. If the curve's slopes between the two sums are from g to G,
//
//   act(z_b) = k act(z_a) + g d + (G - g) u,    for some u between 0 and d.
//
// That is the mean value theorem. It needs act(k z) = k act(z), so k is 1 unless the curve is a
// ReLU. Which number u is depends on g and G, and those change from box to box. That does no harm,
// since all that is ever kept about u is that it lies between 0 and d. Where the curve is not
// defined all the way between the two sums, its slopes have no bound, and the equation is not used.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "check/curves/linear.h"
#include "check/rounding.h"
#include "check/sparse.h"

namespace ouro {

// A sparse node whose numbers are doubles.
class Affine : public Sparse {
 public:
  Affine(const Layer& layer, const std::vector<double>& weight, const std::vector<double>& bias)
      : Sparse(layer, Arithmetic::kReal) {
    weights_ = weight;
    bias_ = bias;
  }
};

// Its value is u: anywhere between 0 and its sum.
class Wedge final : public Curve {
 public:
  Interval image(const Interval& sum) const override {
    return {std::min(sum.low, 0.0), std::max(sum.high, 0.0)};
  }
  Interval slopes(const Interval& /*sum*/) const override { return {-kInfinity, kInfinity}; }

  // The gap is linear in u and in z, so it is least where both are at an end.
  double least_gap(const Interval& sum, double c, double m) const override {
    return std::min(std::min(c * sum.low, 0.0) - m * sum.low,
                    std::min(c * sum.high, 0.0) - m * sum.high);
  }

  double value_size(double /*size*/, const Interval& image) const override {
    return largest_size(image);
  }
  bool bends_inside(const Interval& /*sum*/) const override { return true; }
  double line_slope(const Interval& sum, bool under) const override {
    const double up = std::max(sum.high, 0.0), down = std::max(-sum.low, 0.0);
    return (under ? down : up) / (up + down + kUnderflow);
  }
};

// Its sums are d, and its values u. A row reads b and a, and then z_b and z_a with the weights.
class Apart final : public Affine {
 public:
  Apart(const Layer& layer, const std::vector<double>& weight, std::unique_ptr<const Curve> theirs)
      : Affine(layer, weight, std::vector<double>(layer.outputs)),
        theirs_(std::move(theirs)),
        open_(layer.outputs) {
    use(std::make_unique<Wedge>());
  }

  bool reads_sums() const override { return true; }
  bool wants_lines(std::size_t j, const Interval& /*sum*/) const override { return open_[j]; }
  void linearise(const std::vector<Interval>& read) override {
    for (std::size_t j = 0; j < layer_.outputs; ++j) {
      open_[j] = weights_[4 * j + 2] != 0 &&
                 (theirs_->bends_inside(read[4 * j]) || theirs_->bends_inside(read[4 * j + 1]));
    }
  }

 private:
  std::unique_ptr<const Curve> theirs_;
  std::vector<bool> open_;
};

// Its value is that of b. A row reads b, a, z_b, z_a and u, and no other node reads that u. Each
// side of the equation above equals b, so any blend of the two does. It leans to whichever is the
// tighter. A scale of 0 stands for no twin.
class Twin final : public Affine {
 public:
  Twin(const Layer& layer, std::vector<double> scales, std::unique_ptr<const Curve> theirs)
      : Affine(layer, std::vector<double>(layer.columns.size()),
               std::vector<double>(layer.outputs)),
        scales_(std::move(scales)),
        theirs_(std::move(theirs)) {
    auto same = std::make_unique<bounded::Linear>(Parameters{});
    same->cost = 4 * theirs_->cost;
    use(std::move(same));
  }

  bool reads_sums() const override { return true; }
  bool has_fixed_weights() const override { return false; }

  void enclose(const std::vector<Interval>& read, std::vector<Sum>& sums) const override {
    sums.resize(layer_.outputs);
    for (std::size_t j = 0; j < layer_.outputs; ++j) {
      const Interval value = theirs_->image(read[5 * j]);
      sums[j] = {value, 0, 2 * largest_size(value) + kUnderflow};
    }
  }

  void linearise(const std::vector<Interval>& read) override {
    for (std::size_t j = 0; j < layer_.outputs; ++j) {
      const Interval &b = read[5 * j], &a = read[5 * j + 1], &d = read[5 * j + 4];
      double* const weights = &weights_[5 * j];
      std::fill_n(weights, 5, 0.0);
      weights[0] = 1;
      remainder_[j] = 0;
      const double k = scales_[j];
      if (k == 0 || !(theirs_->bends_inside(a) || theirs_->bends_inside(b))) continue;
      const auto [least, most] = theirs_->slopes(
          {std::min(b.low, multiply_down(k, a.low)), std::max(b.high, multiply_up(k, a.high))});
      const double together = (most - least) * largest_size(d), alone = loss(b) + k * loss(a);
      const double share = std::min(4.5 - 8 * together / (together + alone + kUnderflow), 1.0);
      const double steepest = std::max(-least, most);
      if (!(share > 0 && steepest < 0x1p64)) continue;
      weights[0] = 1 - share;
      weights[1] = share * k;
      weights[2] = share * least;
      weights[3] = -weights[2] * k;
      weights[4] = share * (most - least);
      // The computed values have their errors. The rest pays for the checker's own rounding: in the
      // slopes, in these weights, and in a bound that goes through them.
      const double errors = theirs_->error_over(b) + k * theirs_->error_over(a);
      const double sizes = size_of(b) + k * size_of(a) +
                           steepest * (largest_size(b) + k * largest_size(a) + largest_size(d));
      remainder_[j] = 1.01 * share * errors + 0x1p-29 * sizes;
    }
  }

 private:
  // How far the curve is from a straight line.
  double loss(const Interval& sum) const {
    if (!theirs_->bends_inside(sum)) return 0;
    const double m = theirs_->line_slope(sum, false);
    return std::max(-theirs_->least_gap(sum, -1, -m) - theirs_->least_gap(sum, 1, m), 0.0);
  }
  double size_of(const Interval& sum) const { return largest_size(theirs_->image(sum)); }

  std::vector<double> scales_;
  std::unique_ptr<const Curve> theirs_;
};

}  // namespace ouro
