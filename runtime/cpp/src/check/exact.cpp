#include "check/exact.h"

#include <algorithm>
#include <cmath>

#include "check/rounding.h"

namespace ouro {
namespace {

constexpr std::size_t kTermCost = 128;

Interval plus(const Interval& a, const Interval& b) {
  return {add_down(a.low, b.low), add_up(a.high, b.high)};
}

// Every float32 operation keeps order, and leaves a normal number or 0 as it is. So each term is
// lowered here to a whole multiple of a unit that is coarse enough for every partial sum to be such
// a number. Then a run's partial sums are at least those, in any order, fused or not.
double least_in_float32(std::vector<double>& terms) {
  const auto reach = [&] {
    double above = 0, below = 0;
    for (const double term : terms) (term > 0 ? above : below) += std::abs(term);
    return std::max(above, below);
  };
  if (!(reach() < kMaxSize)) return -kInfinity;
  const double unit = std::ldexp(1, std::ilogb(std::max(reach(), 0x1p-103)) - 23);
  double sum = 0;
  for (double& term : terms) sum += term = std::floor(divide_down(term, unit)) * unit;
  return reach() <= 0x1p24 * unit ? sum : -kInfinity;
}

}  // namespace

double least_product(const Interval& a, const Interval& b) {
  return std::min({multiply_down(a.low, b.low), multiply_down(a.low, b.high),
                   multiply_down(a.high, b.low), multiply_down(a.high, b.high)});
}

ExactBounds::ExactBounds(const Bundle& bundle, bool any_order, const Bounds& bounds, Work& work)
    : bundle_(bundle),
      bounds_(bounds),
      wiring_(bounds.wiring()),
      work_(work),
      float32_(bundle.arithmetic == Arithmetic::kFloat32),
      any_order_(any_order),
      ranges_(bounds.centred_inputs()),
      is_its_sum_(ranges_.size()) {
  for (std::size_t k = 0; k < bounds.node_count(); ++k) {
    const Curve& curve = bounds.node(k).curve();
    work.spend((2 * kTermCost * (layer(k).inputs + 1) + curve.cost) * layer(k).outputs);
    for (std::size_t j = 0; j < layer(k).outputs; ++j) {
      Interval sum = bounds.neurons(k)[j].sum;
      if (is_plain_sum(k, j)) {
        sum = {std::max(sum.low, least_sum(k, j, 1)), std::min(sum.high, -least_sum(k, j, -1))};
      }
      const Interval value = ranges_.emplace_back(curve.image(sum)), slopes = curve.slopes(sum);
      is_its_sum_.push_back(slopes.low == 1 && slopes.high == 1 && value.low == sum.low &&
                            value.high == sum.high);
    }
  }
}

// Whether it has no error but that of its own products and additions, or of its shift.
bool ExactBounds::is_plain_sum(std::size_t k, std::size_t j) const {
  const Deviation stated = layer(k).deviation.empty() ? Deviation{} : layer(k).deviation[j];
  return layer(k).has_weights() && stated.share == 0 && stated.amount == 0 &&
         !(float32_ && bounds_.node(k).curve().roundings > 0);
}

// Of `sign` times the sum.
double ExactBounds::least_sum(std::size_t k, std::size_t j, double sign) const {
  const Layer& own = layer(k);
  std::vector<double> terms{sign * own.bias[j]};
  for (std::size_t i = 0; i < own.inputs; ++i) {
    const double weight = sign * own.weight[j * own.inputs + i];
    const Interval& h = ranges_[value_read(k, j, i)];
    const double end = weight > 0 ? h.low : h.high, term = multiply_down(weight, end);
    const bool may_flush = float32_ && std::min(std::abs(weight), std::abs(end)) < kFlush;
    terms.push_back(may_flush ? std::min(term, 0.0) : term);
  }
  if (float32_) return least_in_float32(terms);
  double sum = 0;
  for (const double term : terms) sum = add_down(sum, term);
  const double step = bundle_.dropped(k);  // A shift rounds down to a multiple of it.
  if (step == 0) return sum;
  return (sign > 0 ? std::floor(divide_down(sum, step)) : std::ceil(divide_down(sum, step))) * step;
}

// Outputs with the same terms are equal, if they come from the same operations.
std::size_t ExactBounds::first_equal(std::size_t output) const {
  const std::size_t k = bounds_.node_count() - 1;
  const Layer& last = layer(k);
  if ((float32_ && any_order_) || !is_plain_sum(k, output)) return output;
  work_.spend(8 * last.inputs * output);
  for (std::size_t other = 0; other < output; ++other) {
    bool same = is_plain_sum(k, other) && last.bias[other] == last.bias[output];
    for (std::size_t i = 0; same && i < last.inputs; ++i) {
      same = value_read(k, other, i) == value_read(k, output, i) &&
             last.weight[other * last.inputs + i] == last.weight[output * last.inputs + i];
    }
    if (same) return other;
  }
  return output;
}

// Where nothing rounds, a value that is its sum can be replaced by the terms of that.
void ExactBounds::carry_back(std::vector<Interval>& multiples, double& constant) const {
  for (std::size_t k = bounds_.node_count(); k-- > 0;) {
    const Layer& own = layer(k);
    for (std::size_t j = 0, value = wiring_.first(k); j < own.outputs; ++j, ++value) {
      const Interval c = multiples[value];
      if (c.low == 0 && c.high == 0) continue;
      if (!is_its_sum_[value] || !is_plain_sum(k, j) || bundle_.dropped(k) > 0) continue;
      work_.spend(4 * kTermCost * (own.inputs + 1));
      const auto times_c = [&](double number) -> Interval {
        return {least_product(c, {number, number}), -least_product(c, {-number, -number})};
      };
      for (std::size_t i = 0; i < own.inputs; ++i) {
        Interval& earlier = multiples[value_read(k, j, i)];
        earlier = plus(earlier, times_c(own.weight[j * own.inputs + i]));
        if (!std::isfinite(earlier.high - earlier.low)) constant = -kInfinity;
      }
      constant = add_down(constant, times_c(own.bias[j]).low);
      multiples[value] = {};
    }
  }
}

double ExactBounds::least(const Terms& terms) const {
  work_.spend(4 * kTermCost * ranges_.size());
  std::vector<Interval> multiples(ranges_.size());
  for (const auto& [output, c] : terms) {
    Interval& own = multiples[ranges_.size() - bounds_.output_count() + first_equal(output)];
    own = plus(own, c);
  }
  const auto over_ranges = [&](double sum) {
    for (std::size_t value = 0; value < ranges_.size(); ++value) {
      sum = add_down(sum, least_product(multiples[value], ranges_[value]));
    }
    return sum;
  };
  const double by_outputs = over_ranges(0);
  if (float32_) return by_outputs;
  double constant = 0;
  carry_back(multiples, constant);
  return std::max(by_outputs, over_ranges(constant));
}

}  // namespace ouro
