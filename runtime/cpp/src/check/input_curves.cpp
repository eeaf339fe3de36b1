#include "check/input_curves.h"

#include <algorithm>
#include <cmath>
#include <iterator>

#include "check/assumptions.h"
#include "check/rounding.h"

namespace ouro {
namespace {

// How far converting an input of that size moves it: to float32, and then to fixed point. A
// loop's exact input is first rounded to a double. That stays inside a range, whose ends are
// doubles, and moves a line by far less than the checker's slack.
double conversion(const Bundle& bundle, std::size_t input, double size) {
  const double rounded = is_read_exactly(bundle, input) ? 0 : 0x1.01p-24 * size;
  if (bundle.specs.inputs[input].integer) return rounded;
  return rounded + (bundle.integers ? std::ldexp(1, -bundle.input_bits(input)) : 0x1p-125);
}

double spread(const Points& points) {
  const auto [least, most] = std::minmax_element(points.y.begin(), points.y.end());
  return *most - *least;
}

}  // namespace

// In float32, converting and subtracting each round once. In integers a shift drops less than 1.
Centring centring(const Bundle& bundle, std::size_t input) {
  if (!bundle.integers) {
    const bool rounds = bundle.arithmetic == Arithmetic::kFloat32;
    return {1, -bundle.network.centre[input], rounds ? Deviation{0x1.02p-23F, 0} : Deviation{}};
  }
  const auto [bits, shift, centre] = bundle.integers->inputs[input];
  const double weight = std::ldexp(1, bits - shift), half = shift > 0 ? 0.5 : 0;
  const float share = is_read_exactly(bundle, input) ? 0 : 0x1.02p-24F;
  const double amount = half + weight * conversion(bundle, input, 0) + share;
  return {weight,
          -std::ldexp(static_cast<double>(centre), -shift) - half,
          {share, to_float32(1.001 * amount)}};
}

// A place is within 2^-22 of a stretch of the exact one, and a feature is then rounded down. Moving
// the value by e moves the feature by at most e times the steepest stretch on the way.
Points feature_curve(const Bundle& bundle, std::size_t input, std::size_t feature, double top,
                     std::optional<double> absent) {
  const Table& table = bundle.encoder[input];
  Points points;
  double worst = 0;
  for (std::size_t k = 0; k < table.knots.size(); ++k) {
    const double x = std::ldexp(table.knots[k], -bundle.input_bits(input));
    const double y = table.values[k * table.features + feature];
    if (k > 0) {
      const double moved = conversion(bundle, input, largest_size({points.x.back(), x}));
      const double share = 0x1p-21 + 2.01 * moved / (x - points.x.back());
      worst = std::max(worst, share * std::abs(y - points.y.back()));
    }
    points.x.push_back(x);
    points.y.push_back(y);
  }
  points.error = 1.01 + worst;
  if (!absent) return points;
  const double at_top = points.at(top);
  while (!points.x.empty() && points.x.back() >= top) points.x.pop_back();
  points.y.resize(points.x.size());
  points.x.insert(points.x.end(), {top, *absent});
  points.y.insert(points.y.end(), {at_top, 1.0 * table.feature(table.absent(), feature)});
  return points;
}

// Between the points of both, the difference is straight. Features are below 2^23, so a hundredth
// pays for the rounding here.
std::optional<Points> change_of_curve(const Points& first, const Points& second) {
  Points change{{}, {}, first.error + second.error + 0.01};
  std::set_union(first.x.begin(), first.x.end(), second.x.begin(), second.x.end(),
                 std::back_inserter(change.x));
  for (const double x : change.x) change.y.push_back(second.at(x) - first.at(x));
  if (!(spread(change) < spread(second))) return std::nullopt;
  return change;
}

}  // namespace ouro
