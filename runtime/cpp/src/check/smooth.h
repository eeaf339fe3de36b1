// A curve made of pieces, each of them convex, concave or straight. It says only where they join,
// and gives its value and slope at a point. All bounds follow from those.
//
// A computed value is off by one more unknown, within:
//
//   sigmoid, tanh                2^-22, and it never leaves [0, 1] or [-1, 1]
//   ELU, GELU, SiLU, softplus    2^-20 (1 + |z|)
//   exp, powers                  2^-20 of its size, and 2^-120 (2^-60 for a square root)
//   log                          2^-20 (1 + its size)
//   log(e^a + e^b)               2^-21 (1 + |a| + |b|)
//
// smooth_test.cpp proves the first line: both functions never fall, so a grid of every float32 from
// 1 to 18, and steps of 2^-24 below, covers all inputs. elementary_test.cpp holds the kernels to
// three quarters of the others. With an argument it tries every float32 from 2^-24 to 2^7 in size,
// and samples the rest, where each curve is as good as straight. The true values come from series
// of the checker's own, within 2^-41, and not from the C library.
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
