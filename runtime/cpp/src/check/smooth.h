// A curve made of pieces, each of them convex, concave or straight. It says only where they join,
// and gives its value and slope at a point. All bounds follow from those.
#pragma once

#include <cstddef>
#include <vector>

#include "check/curve.h"
#include "check/rounding.h"

namespace ouro::bounded {

// Each is within 2^-46 of its size, with no help from the C library but exact operations.
double exp_of(double z);  // z is taken to be between -500 and 500.
double log_of(double z);  // z > 0. It may also be off by 2^-50.

class Smooth : public Curve {
 public:
  Interval image(const Interval& sum) const final;
  Interval slopes(const Interval& sum) const final;
  double least_gap(const Interval& sum, double c, double m) const final;
  bool bends_inside(const Interval& /*sum*/) const final { return true; }
  double line_slope(const Interval& sum, bool under) const final;
  double error_over(const Interval& sum) const final;
  double value_size(double /*size*/, const Interval& image) const final {
    return largest_size(image) + unit_;
  }

 protected:
  // What a computed value's error is a share of. That share is generous, since it also has to cover
  // the runtimes that a network is imported from.
  enum class Error { kOfSum, kOfValue };
  static constexpr double kComputedShare = 0x1p-20;

  // At a joint that is no corner, the curvature changes sign. Such a joint need only be right to a
  // few last bits: the sliver that is on the wrong side is as good as straight.
  struct Piece {
    double end;
    int curvature;
  };
  Smooth(std::vector<Piece> pieces, Error kind);

  // By the formula of that piece. Each is within kOwnError of (its own size + `unit_`).
  static constexpr double kOwnError = 0x1p-42;
  struct Point {
    double value, slope;
  };
  virtual Point at(double z, std::size_t piece) const = 0;
  virtual bool is_defined(const Interval& /*sum*/) const { return true; }

  double unit_ = 1;
  Interval limits_{-kInfinity, kInfinity};  // Of the computed values too.

 private:
  Point at(double z) const;
  double least_true_gap(const Interval& sum, double c, double m) const;
  double least_on_piece(const Interval& part, std::size_t piece, double c, double m) const;
  template <class Visit>
  void each_piece(const Interval& sum, Visit visit) const;

  std::vector<Piece> pieces_;  // The last ends at infinity.
  Error kind_;
};

}  // namespace ouro::bounded
