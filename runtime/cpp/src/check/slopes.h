// Bounds on the slopes of one output, or of a sum of multiples of outputs, over the box that
// `bounds` has entered.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "check/bounds.h"
#include "check/work.h"

namespace ouro {

constexpr double kMaxRate = 0x1p128;  // What kUnderflow allows for.

// What a certificate says of one neuron, for hinted_slopes.cpp. Any finite numbers are sound.
struct RateHint {
  std::optional<double> on_sum, on_rate;  // The multiples with which the bound goes on.
  double weight = 0;                      // Of a square. It is not negative.
  double centre = 0;                      // Of the square of its value's rate.
};

class Slopes {
 public:
  // Below, the output is the sum of factor * output.
  Slopes(const Bounds& bounds, std::vector<Interval> factors, Work& work);

  // At most the least rate at which the exact network's output changes, as the input moves in
  // `direction` (1 or -1); or NaN. Call `rounding_at_output` first.
  double least(std::size_t input, double direction);

  // At least the distance between the output as computed and that of the exact network; or NaN.
  double rounding_at_output();

  // These two are at most the least rate of the exact network's output, where each input changes
  // at a rate in its `move`; or NaN. The first has a hint for each neuron, and squares about one
  // node. The second gives away no slack, so it can show that a rate of exactly 0 is not negative.
  double least_with(const Box& move, const std::vector<RateHint>& hints, std::size_t squared);
  double least_by_intervals(const Box& move);

 private:
  struct Rate {  // Of a sum, per unit of the input.
    Interval range;
    double size = 0;  // At least the summed sizes of its terms.
  };

  double least_by_lines(std::size_t input, double direction);
  double remainder(std::size_t k, std::size_t j) const;
  Interval gate(std::size_t k, std::size_t j) const;
  bool bound_rates(const Box& move);
  bool squares_are_covered(const std::vector<RateHint>& hints, std::size_t k);

  const Bounds& bounds_;
  std::size_t count_;  // Of nodes.
  const Wiring& wiring_;
  std::vector<Interval> factors_;
  std::size_t output_ = 0;  // The number of its value, if it is just one output.
  Work& work_;
  std::vector<Rate> sum_rates_;  // These two are numbered as the values are.
  std::vector<Interval> value_rates_;
  std::vector<Interval> gradient_;  // Of the output, for each input of an integer network.
  double slope_unit_ = 0;  // Every slope of an integer network is a whole multiple of this.
  std::size_t cost_ = 0;   // Of one pass over the network.
};

}  // namespace ouro
