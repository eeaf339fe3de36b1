// A smooth curve that is given by its value and slope, and by where its curvature changes.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "activation.h"

namespace search {

class Pieces final : public Smooth {
 public:
  struct Point {
    double value, slope;
  };
  struct Form {
    Numbers joints;
    std::vector<int> curvatures;  // One more than there are joints.
    std::function<Point(double z, std::size_t piece)> at;
    bool error_is_of_sum = true;
    Range limits{kMinusInfinity, kInfinity};
    std::function<bool(double low, double high)> is_defined{};
    double unit = 1;
  };
  static constexpr double kComputedShare = 0x1p-20, kTinyUnit = 0x1p-600;

  explicit Pieces(Form form) : form_(std::move(form)) {}

  static Activation activation(const Form& form) {
    Activation made{1, form.limits.low, form.limits.high, std::make_shared<Pieces>(form)};
    made.error = form.unit == 1 ? kComputedShare : 0x1p-120;
    made.error_share = kComputedShare;
    made.error_is_of_sum = form.error_is_of_sum;
    made.unit = form.unit;
    return made;
  }

  double at(double z) const override { return point(z).value; }
  double slope_at(double z) const override { return point(z).slope; }

  Range image(double low, double high) const override {
    return {least(low, high, 1, 0), -least(low, high, -1, 0)};
  }

  Range slopes(double low, double high) const override {
    Range found{kInfinity, kMinusInfinity};
    each_piece(low, high, [&](double from, double to, std::size_t piece) {
      for (const double z : {from, to}) {
        const double slope = form_.at(z, piece).slope, off = doubt(slope);
        found = {std::min(found.low, slope - off), std::max(found.high, slope + off)};
      }
    });
    return found;
  }

  Range line_slopes(double low, double high) const override {
    const double width = high - low, first = at(low), last = at(high);
    const Point middle = point(low + width / 2);
    const double bulge = (first + last) / 2 - middle.value;
    const double noise = 1e-9 * (std::abs(first) + std::abs(last) + form_.unit);
    const bool is_narrow = !(width > 1e-5 * (std::max(-low, high) + form_.unit));
    const auto slope = [&](bool touches) {
      const double found = is_narrow || touches ? middle.slope : (last - first) / width;
      return std::isfinite(found) ? found : 0;
    };
    return {slope(bulge > noise), slope(bulge < -noise)};
  }

  double least(double low, double high, double c, double m) const override {
    if (form_.is_defined && !form_.is_defined(low, high)) return kMinusInfinity;
    double found = kInfinity;
    each_piece(low, high, [&](double from, double to, std::size_t piece) {
      const auto gap = [&](double z, const Point& here) {
        return c * here.value - m * z - std::abs(c) * doubt(here.value);
      };
      const Point first = form_.at(from, piece), last = form_.at(to, piece);
      found = std::min({found, gap(from, first), gap(to, last)});
      if (!(c * form_.curvatures[piece] > 0 && c * first.slope < m && m < c * last.slope)) return;
      const double z = where_slope_is(m / c, {from, to}, {first.slope, last.slope}, piece);
      const Point here = form_.at(z, piece);
      const double off = 2 * std::abs(c) * doubt(here.slope) * std::max(z - from, to - z);
      found = std::min(found, gap(z, here) - off);
    });
    return found;
  }

  Tangent tangent(double z) const override {
    const Point here = point(z);
    const int curvature = form_.curvatures[piece_of(z)];
    return {here.slope, here.value - here.slope * z, curvature >= 0, curvature <= 0};
  }

 private:
  double doubt(double own) const { return 0x1p-41 * (std::abs(own) + form_.unit); }

  std::size_t piece_of(double z) const {
    const Numbers& joints = form_.joints;
    return static_cast<std::size_t>(std::lower_bound(joints.begin(), joints.end(), z) -
                                    joints.begin());
  }
  Point point(double z) const { return form_.at(z, piece_of(z)); }

  template <class Visit>
  void each_piece(double low, double high, Visit visit) const {
    const std::size_t last = piece_of(high);
    for (std::size_t piece = std::min(piece_of(low), last); piece <= last; ++piece) {
      const double end = piece < last ? form_.joints[piece] : high;
      visit(std::exchange(low, end), end, piece);
    }
  }

  // By false position, which halves the weight of an end that stays.
  double where_slope_is(double slope, Range at, Range slopes, std::size_t piece) const {
    double off[] = {slopes.low - slope, slopes.high - slope}, ends[] = {at.low, at.high},
           z = at.low;
    for (int step = 0, before = -1; step < 100; ++step) {
      z = ends[0] + (ends[1] - ends[0]) * (off[0] / (off[0] - off[1]));
      if (step % 4 == 3 || !(ends[0] < z && z < ends[1])) {
        z = ends[0] > 0 ? std::sqrt(ends[0] * ends[1]) : (ends[0] + ends[1]) / 2;
      }
      const double here = form_.at(z, piece).slope - slope;
      if (!(std::abs(here) > 1e-9 * std::abs(slope) + doubt(0))) break;
      const int side = (here > 0) == (off[1] > 0) ? 1 : 0;
      if (std::exchange(before, side) == side) off[1 - side] /= 2;
      ends[side] = z;
      off[side] = here;
    }
    return z;
  }

  Form form_;
};

}  // namespace search
