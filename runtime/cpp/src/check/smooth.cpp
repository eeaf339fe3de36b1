#include "check/smooth.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace ouro::bounded {
namespace {

constexpr double kLn2High = 0x1.62e42feep-1, kLn2Low = 0x1.a39ef35793c76p-33;

// A NaN must not get lost, as it would in std::min.
double lesser(double a, double b) {
  if (std::isnan(a) || std::isnan(b)) return -kInfinity;
  return std::min(a, b);
}

}  // namespace

// e^z = 2^n e^r, with |r| < 0.35. The first product is exact, and the series stops within 2^-56.
double exp_of(double z) {
  z = std::clamp(z, -500.0, 500.0);
  const double n = std::floor(z / kLn2High + 0.5), r = (z - n * kLn2High) - n * kLn2Low;
  double sum = 1;
  for (int k = 13; k > 0; --k) sum = 1 + sum * (r * (1.0 / k));
  return std::isnan(n) ? n : std::ldexp(sum, static_cast<int>(n));
}

// z = 2^n m, and log m = 2 (s + s^3 / 3 + ...), where s = (m - 1) / (m + 1) and |s| < 0.18.
double log_of(double z) {
  int n = 0;
  double m = std::frexp(z, &n);
  if (m < 0.7) {
    m *= 2;
    --n;
  }
  const double s = (m - 1) / (m + 1);
  double sum = 0;
  for (int k = 23; k > 0; k -= 2) sum = sum * (s * s) + 1.0 / k;
  return n * kLn2High + (n * kLn2Low + 2 * s * sum);
}

Smooth::Smooth(std::vector<Piece> pieces, Error kind) : pieces_(std::move(pieces)), kind_(kind) {
  error = kind == Error::kOfSum ? kComputedShare : 0x1p-120;
  error_share = kComputedShare;
  unit_ = kind == Error::kOfSum ? 1 : 0x1p-600;
  cost = 16384;
}

template <class Visit>
void Smooth::each_piece(const Interval& sum, Visit visit) const {
  double start = sum.low;
  for (std::size_t piece = 0; piece < pieces_.size(); ++piece) {
    const double end = pieces_[piece].end;
    if (end < sum.low) continue;
    visit(Interval{start, std::min(end, sum.high)}, piece);
    if (sum.high <= (start = end)) break;
  }
}

Smooth::Point Smooth::at(double z) const {
  std::size_t piece = 0;
  while (pieces_[piece].end < z) ++piece;
  return at(z, piece);
}

// The gap g = c act(z) - m z is least at an end, unless it is convex. Then it is above its tangent
// at any p, and the search for a good p has no part in the argument.
double Smooth::least_on_piece(const Interval& part, std::size_t piece, double c, double m) const {
  const auto doubt = [&](double own, double other) {
    return 2 * kOwnError * std::abs(c) * (std::abs(own) + unit_) + 0x1p-50 * std::abs(other);
  };
  const auto gap = [&](double z, const Point& here) {
    return c * here.value - m * z - doubt(here.value, m * z);
  };
  const Point first = at(part.low, piece), last = at(part.high, piece);
  if (!(c * pieces_[piece].curvature > 0 && part.low < part.high)) {
    return lesser(gap(part.low, first), gap(part.high, last));
  }
  double a = part.low, b = part.high, at_a = c * first.slope - m, at_b = c * last.slope - m;
  double p = at_a >= 0 ? a : b;
  Point here = at_a >= 0 ? first : last;
  // The Illinois method, and a halving in every fourth step.
  for (int step = 1, side = 0; step <= 128 && at_a < 0 && at_b > 0; ++step) {
    p = a + (b - a) * (at_a / (at_a - at_b));
    if (step % 4 == 0 || !(a < p && p < b)) p = a > 0 ? std::sqrt(a) * std::sqrt(b) : (a + b) / 2;
    p = std::clamp(p, a, b);
    here = at(p, piece);
    const double rate = c * here.slope - m;
    if (std::abs(rate) <= doubt(here.slope, m) || p == a || p == b) break;
    if (side == (rate < 0 ? -1 : 1)) (rate < 0 ? at_b : at_a) /= 2;
    side = rate < 0 ? -1 : 1;
    (rate < 0 ? a : b) = p;
    (rate < 0 ? at_a : at_b) = rate;
  }
  const double rate = c * here.slope - m, off = doubt(here.slope, m);
  const double drop = lesser(p > part.low ? (rate + off) * (part.low - p) : 0,
                             p < part.high ? (rate - off) * (part.high - p) : 0);
  return gap(p, here) + std::min(drop, 0.0) * (1 + kOwnError);
}

double Smooth::least_true_gap(const Interval& sum, double c, double m) const {
  if (!is_defined(sum)) return -kInfinity;
  double least = kInfinity;
  each_piece(sum, [&](const Interval& part, std::size_t piece) {
    least = lesser(least, least_on_piece(part, piece, c, m));
  });
  return least;
}

// A curve whose error is a share of its value is largest in size at an end of the range.
double Smooth::error_over(const Interval& sum) const {
  if (error_share == 0) return 0;
  if (kind_ == Error::kOfSum) return error + error_share * largest_size(sum);
  const double size = std::max(std::abs(at(sum.low).value), std::abs(at(sum.high).value));
  return error + error_share * (1 + 2 * kOwnError) * size;
}

double Smooth::least_gap(const Interval& sum, double c, double m) const {
  return least_true_gap(sum, c, m) - std::abs(c) * error_over(sum);
}

Interval Smooth::image(const Interval& sum) const {
  if (!is_defined(sum)) return {-kInfinity, kInfinity};
  const auto least = [&](double c) {
    const double exact = least_true_gap(sum, c, 0);
    const double size = kind_ == Error::kOfSum ? largest_size(sum) : std::abs(exact);
    const double found = exact - (error + error_share * size) * (1 + kOwnError);
    return lesser(found - 0x1p-50 * std::abs(found), kInfinity);
  };
  return {std::max(least(1), limits_.low), std::min(-least(-1), limits_.high)};
}

// On each piece the slope only rises, or only falls.
Interval Smooth::slopes(const Interval& sum) const {
  if (!is_defined(sum)) return {-kInfinity, kInfinity};
  double least = kInfinity, least_negated = kInfinity;
  each_piece(sum, [&](const Interval& part, std::size_t piece) {
    for (const double z : {part.low, part.high}) {
      const double slope = at(z, piece).slope, off = 2 * kOwnError * (std::abs(slope) + unit_);
      least = lesser(least, slope - off);
      least_negated = lesser(least_negated, -slope - off);
    }
  });
  return {least, -least_negated};
}

// The tangent at the middle on the side to which the curve bulges, and the chord on the other.
double Smooth::line_slope(const Interval& sum, bool under) const {
  const double width = sum.high - sum.low;
  const double first = at(sum.low).value, last = at(sum.high).value;
  const Point middle = at(sum.low + width / 2);
  const double bulge = (first + last) / 2 - middle.value;
  const double noise = 1e-9 * (std::abs(first) + std::abs(last) + unit_);
  const bool is_narrow = !(width > 1e-5 * (largest_size(sum) + unit_));
  const double slope =
      is_narrow || (under ? bulge > noise : bulge < -noise) ? middle.slope : (last - first) / width;
  return std::isfinite(slope) ? slope : 0;
}

}  // namespace ouro::bounded
