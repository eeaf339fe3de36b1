// An activation, as the checker sees it. Each has a file in curves/.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include "network.h"
#include "spec/decimal.h"

namespace ouro {

inline double largest_size(const Interval& range) {
  return -range.low > range.high ? -range.low : range.high;
}

// Below, act is the true function, and the computed one is what inference makes of it. A range may
// be empty, and then any answer is right. A bound may be off by the rounding of a few operations.
class Curve {
 public:
  static constexpr std::size_t kParameters = 0;

  virtual ~Curve() = default;

  virtual bool is_usable() const { return true; }  // With its parameters.

  // Whether it never falls, both as it is and as it is computed. A proof by signs rests on this.
  virtual bool keeps_order() const { return false; }

  // Holds the true and the computed values over a range, rigorously. It has no ends if the curve
  // may be undefined there.
  virtual Interval image(const Interval& sum) const = 0;

  // The least and the greatest slope over a range. It must have no jump there, if they are finite.
  virtual Interval slopes(const Interval& sum) const = 0;

  // At most the least of c act(z) - m z over a range, for the true and the computed values.
  virtual double least_gap(const Interval& sum, double c, double m) const = 0;

  // Soundness does not depend on these two, but a certificate counts on them wherever it has no
  // hint: whether it bends inside a range, and a good slope for a line under or over it.
  virtual bool bends_inside(const Interval& sum) const = 0;
  virtual double line_slope(const Interval& sum, bool under) const = 0;

  // For a curve of straight pieces: it bends at most at these two places, and its `slopes` are
  // exact.
  virtual std::optional<Interval> bends() const { return std::nullopt; }

  // A computed value is within `error_over` of act(z), for a z that has been through that many
  // more `roundings` than the sum, and that many more `flushes` of a subnormal.
  virtual double error_over(const Interval& /*sum*/) const { return error; }
  double error = 0, error_share = 0;
  std::size_t roundings = 0;
  double flushes = 0;

  // At least |act(z)|, from its image or from a `size` that is at least |z| + `offset`.
  virtual double value_size(double size, const Interval& /*image*/) const { return size; }
  double offset = 0;
  std::size_t cost = 64;  // Of bounding one neuron, in multiply-adds.
};

// Without `rounds`, the computed function is the true one.
std::unique_ptr<const Curve> curve_of(const Layer& layer, bool rounds);

std::size_t parameter_count(Activation activation);

}  // namespace ouro
