// The checker's bounds on a sine, against the C library's in long doubles.
#include <cmath>
#include <random>

#include "check/loops/curves.h"
#include "expect.h"

int main() {
  const ouro::Sine sine;
  std::mt19937_64 random(1);
  const auto between = [&](double low, double high) {
    return std::uniform_real_distribution<double>(low, high)(random);
  };
  for (int round = 0; round < 20000; ++round) {
    const double low = between(-1, 1) * std::pow(10, between(-3, 10));
    const ouro::Interval range{low, low + (round % 8 == 0 ? 0 : std::pow(10, between(-9, 1.5)))};
    const double c = between(-2, 2), m = round % 2 == 0 ? c * sine.line_slope(range, c > 0) : 0;
    const double bound = sine.least_gap(range, c, m), width = range.high - range.low;
    const ouro::Interval image = sine.image(range);
    long double least = INFINITY;
    for (int k = 0; k <= 50; ++k) {
      const long double z = range.low + (static_cast<long double>(range.high) - range.low) * k / 50;
      least = std::min(least, c * std::sin(z) - m * z);
      EXPECT(image.low <= std::sin(z) && std::sin(z) <= image.high);
    }
    EXPECT(bound <= least + 0x1p-50 * (std::abs(c) + std::abs(m * low)));
    if (std::abs(low) < 100) EXPECT(bound >= least - width * width / 100 - 1e-10);
  }
  return verdict();
}
