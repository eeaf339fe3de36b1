// Along a line the network is smooth in pieces. At each point, the rates t of a node's sums are W
// s. The rate s of a value is g t, where the gate g is the slope of its activation there.
#include "check/slopes.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "check/product.h"
#include "check/rounding.h"

namespace ouro {
namespace {

// A good slope for a line under the least of coefficient * g * t. Soundness does not depend on it.
double chord(const Interval& gate, const Interval& rate, double coefficient) {
  if (gate.low == gate.high || !(rate.low < rate.high)) return gate.low;
  const auto worst = [&](double t) { return t * (coefficient * t > 0 ? gate.low : gate.high); };
  return (worst(rate.high) - worst(rate.low)) / (rate.high - rate.low);
}

}  // namespace

Slopes::Slopes(const Bounds& bounds, std::vector<Interval> factors, Work& work)
    : bounds_(bounds),
      count_(bounds.node_count()),
      wiring_(bounds.wiring()),
      factors_(std::move(factors)),
      work_(work),
      sum_rates_(wiring_.values()),
      value_rates_(wiring_.values()),
      cost_(bounds.wiring_cost()) {
  for (std::size_t k = 0; k < count_; ++k) {
    const Node& node = bounds.node(k);
    cost_ += 4 * node.cost() + node.curve().cost / 4 * node.layer().outputs + 64;
  }
  std::size_t terms = 0;
  for (std::size_t j = 0; j < factors_.size(); ++j) {
    if (factors_[j].low == 1 && factors_[j].high == 1) output_ = wiring_.first(count_ - 1) + j;
    terms += largest_size(factors_[j]) > 0;
    if (!(largest_size(factors_[j]) < kMaxRate))
      throw Error(OURO_ERROR_PROOF, "a slope has no bound");
  }
  const std::optional<Integers>& integers = bounds.integers();
  if (integers && terms == 1 && output_ != 0) {  // It is a chain.
    slope_unit_ = 1;
    for (std::size_t k = 0; k < count_; ++k) slope_unit_ *= integers->unit(k);
    if (slope_unit_ < 0x1p-700) slope_unit_ = 0;
  }
}

// Where a sum stays exactly at a bend its rate is 0, and then any gate is right.
Interval Slopes::gate(std::size_t k, std::size_t j) const {
  const Interval slopes = bounds_.node(k).curve().slopes(bounds_.neurons(k)[j].sum);
  if (!(largest_size(slopes) < kMaxRate)) throw Error(OURO_ERROR_PROOF, "a slope has no bound");
  return slopes;
}

// Intervals, from the input forwards. False if they grow too large to use.
bool Slopes::bound_rates(const Box& move) {
  std::copy(move.begin(), move.end(), value_rates_.begin());
  const double slack = bounds_.slack();
  std::vector<Interval> read;
  std::vector<IntervalSum> sums;
  for (std::size_t k = 0; k < count_; ++k) {
    read.clear();
    for (const std::size_t value : wiring_.reads(k)) read.push_back(value_rates_[value]);
    bounds_.node(k).push_rates(read, sums);
    for (std::size_t j = 0, value = wiring_.first(k); j < sums.size(); ++j, ++value) {
      const Rate rate{sums[j].range(slack), sums[j].size + (slack * sums[j].size + kUnderflow)};
      if (!(rate.size < kMaxRate)) return false;
      sum_rates_[value] = rate;
      value_rates_[value] = times(gate(k, j), rate.range);
      if (!(largest_size(value_rates_[value]) < kMaxRate)) return false;
    }
  }
  return true;
}

// A multiple of the unit that is above minus the unit is not negative. The two interval bounds can
// show that of a slope that is exactly 0, where the slack of the linear bound is too large.
double Slopes::least(std::size_t input, double direction) {
  work_.spend(2 * cost_);
  [[maybe_unused]] const FlushedResults quick{};
  Box move(wiring_.first(0));
  move[input] = {direction, direction};
  if (!bound_rates(move)) return -kInfinity;
  const double by_lines = least_by_lines(input, direction);
  if (slope_unit_ == 0 || gradient_.empty() || by_lines >= 0) return by_lines;
  const double forwards = value_rates_[output_].low, floor = -slope_unit_;
  const double backwards = direction > 0 ? gradient_[input].low : -gradient_[input].high;
  return by_lines > floor || forwards > floor || backwards > floor ? 0 : by_lines;
}

// The rate of a product is y s + x t, for the rates s and t of x and y. `pull_back` takes it to be
// q s + p t, for the middles p and q of their ranges. This is at least the difference.
double Slopes::remainder(std::size_t k, std::size_t j) const {
  double total = 0;
  for (const std::size_t term : {2 * j, 2 * j + 1}) {
    const Interval other = static_cast<const Product&>(bounds_.node(k)).slope_of(term);
    total += (other.high - other.low) / 2 * largest_size(value_rates_[wiring_.reads(k)[term]]);
  }
  return total;
}

// A linear bound, from the output backwards. For any m: c g t >= m t + (the least of (c g - m) t),
// and that is linear in each of g and t, so it is least at a pair of their ends.
double Slopes::least_by_lines(std::size_t input, double direction) {
  std::vector<double> multiples(wiring_.values());
  for (std::size_t j = 0; j < factors_.size(); ++j) {  // The slack pays for using one end.
    multiples[wiring_.first(count_ - 1) + j] = factors_[j].low;
  }
  double value = 0, size = 0;
  for (std::size_t k = count_; k-- > 0;) {
    double* const own = &multiples[wiring_.first(k)];
    const bool is_product = bounds_.node(k).layer().op == Operator::kProduct;
    double node_value = 0, node_size = 0;
    for (std::size_t j = 0; j < bounds_.node(k).layer().outputs; ++j) {
      const auto& [t, t_size] = sum_rates_[wiring_.first(k) + j];
      const Interval g = gate(k, j);
      const double c = own[j], m = own[j] = c * chord(g, t, c);
      if (is_product) node_value -= std::abs(m) * remainder(k, j);
      node_value += times({c * g.low - m, c * g.high - m}, t).low;
      node_size += (std::abs(c) * std::max(1.0, largest_size(g)) + std::abs(m)) * t_size;
    }
    value += node_value;
    size += node_size;
    bounds_.node(k).pull_back(own, wiring_.reads(k), multiples.data());
  }
  return (value + direction * multiples[input]) - (bounds_.slack() * size + kUnderflow);
}

// Turn the errors on one after another, from the first node's sums on, each from 0 up to what it
// was. The bounds hold all the way, so the output moves by at most the sum of |slope of the output
// along z| * rounding, over all sums z, and the same for the error of each activation.
double Slopes::rounding_at_output() {
  work_.spend(cost_);
  [[maybe_unused]] const FlushedResults quick{};
  const double slack = bounds_.slack();
  const std::size_t inputs = wiring_.first(0), first_wanted = slope_unit_ > 0 ? 0 : inputs;
  std::vector<IntervalSum> along_values(wiring_.values()), along_read;
  std::vector<Interval> along_sums;
  gradient_.clear();
  double total = 0;
  for (std::size_t k = count_; k-- > 0;) {
    along_sums.resize(bounds_.node(k).layer().outputs);
    double node_total = 0;
    for (std::size_t j = 0, value = wiring_.first(k); j < along_sums.size(); ++j, ++value) {
      if (!(along_values[value].size < kMaxRate)) return kInfinity;
      const Interval slope = k + 1 == count_ ? factors_[j] : along_values[value].range(slack);
      along_sums[j] = times(gate(k, j), slope);
      const Neuron& neuron = bounds_.neurons(k)[j];
      node_total += largest_size(along_sums[j]) * neuron.rounding +
                    largest_size(slope) * bounds_.node(k).curve().error_over(neuron.sum);
    }
    total += node_total;
    const std::vector<std::size_t>& reads = wiring_.reads(k);
    const auto wanted = std::find_if(reads.begin(), reads.end(),
                                     [&](std::size_t value) { return value >= first_wanted; });
    const auto first = static_cast<std::size_t>(wanted - reads.begin());
    bounds_.node(k).pull_slopes(along_sums, first, along_read);
    for (std::size_t i = first; i < reads.size(); ++i) along_values[reads[i]].add(along_read[i]);
  }
  for (std::size_t i = first_wanted; i < inputs; ++i) {
    if (!(along_values[i].size < kMaxRate)) return kInfinity;
    gradient_.push_back(along_values[i].range(slack));
  }
  // Over the reals every `rounding` is 0. Otherwise the output's own is too large to underflow,
  // unless its gate is shut, and then the output is constant. In an integer network each is 0 or at
  // least 2^-100, and a slope that is not 0 is at least kUnderflow in size.
  return total + slack * total;
}

}  // namespace ouro
