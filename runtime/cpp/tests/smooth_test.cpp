// Proves the checker's kComputedError. The computed sigmoid and tanh never fall, and nor do the
// true ones. So between two neighbours a < b of a grid, the error is at most the larger of f(b) -
// true(a) and true(b) - f(a). From 1 outwards the grid has every float32, and then the error at
// each is all that counts.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <limits>
#include <vector>

#include "check/curve.h"
#include "check/logistic.h"
#include "expect.h"
#include "infer/engine.h"

namespace {

using Floats = std::vector<float>;

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr std::size_t kWidth = 16;

// Its sums are its inputs. activation_test.cpp shows that every kernel has the same bits.
ouro::Engine engine_of(ouro::Activation activation) {
  ouro::Layer layer{kWidth, kWidth, Floats(kWidth * kWidth), Floats(kWidth), activation};
  for (std::size_t k = 0; k < kWidth; ++k) layer.weight[k * kWidth + k] = 1;
  const ouro::Guard guard{Floats(kWidth, -kInfinity), Floats(kWidth, kInfinity),
                          std::vector<bool>(kWidth), false};
  return {ouro::Network{Floats(kWidth), {layer}}, guard, nullptr};
}

float after(float x) {
  if (x >= 18) return std::min(2 * x, std::numeric_limits<float>::max());
  return x < 1 ? x + 0x1p-24F : std::nextafter(x, kInfinity);
}

// Both functions compute their two sides from one value, so a single pass covers x and -x.
double worst_error(bool is_tanh) {
  const ouro::Engine engine =
      engine_of(is_tanh ? ouro::Activation::kTanh : ouro::Activation::kSigmoid);
  Floats inputs(1 << 12), outputs(inputs.size());
  const double middle = is_tanh ? 0 : 0.5;
  double worst = 0, truth_before = 0, before[2] = {0, 0};  // Distances from the middle.
  bool ordered = true;
  for (float x = 0; x < std::numeric_limits<float>::max();) {
    for (std::size_t k = 0; k < inputs.size(); k += 2, x = after(x)) {
      inputs[k] = x;
      inputs[k + 1] = -x;
    }
    std::size_t answered = 0;
    EXPECT(engine.infer_batch(inputs.data(), inputs.size() / kWidth, outputs.data(), &answered) ==
           OURO_OK);
    for (std::size_t k = 0; k < inputs.size(); k += 2) {
      const double at = inputs[k], truth = (1 - middle) * std::tanh((1 - middle) * at);
      const bool gap = at <= 1 || at > 18;
      for (std::size_t side = 0; side < 2; ++side) {
        const double own = side == 0 ? outputs[k] - middle : middle - outputs[k + 1];
        ordered = ordered && before[side] <= own && own <= 1 - middle;
        worst = std::max(
            {worst, own - (gap ? truth_before : truth), truth - (gap ? before[side] : own)});
        before[side] = own;
      }
      truth_before = truth;
    }
  }
  EXPECT(ordered);
  return worst;
}

void test_the_checkers_curve(bool is_tanh) {
  ouro::bounded::Logistic curve(is_tanh ? 2 : 1);
  curve.error = 0;
  const long double half = is_tanh ? 1 : 0.5;
  const auto truth = [&](long double z) { return 1 - half + half * std::tanh(half * z); };
  for (int k = -5000; k <= 5000; ++k) {
    const double z = 0.01 * k;
    const long double share = std::tanh(half * z);
    EXPECT(std::abs(curve.at(z) - truth(z)) < curve.kOwnError / 4);
    EXPECT(std::abs(curve.slope(z) - half * half * (1 - share * share)) < curve.kOwnError / 4);
  }
  for (const double low : {-50.0, -3.0, -0.5, 0.0, 1.0}) {
    for (const double width : {0.0, 0.25, 3.0, 9.0, 80.0}) {
      for (const double c : {-2.0, 0.0, 1.0}) {
        for (const double m : {-3.0, -0.3, -0.01, 0.0, 1e-9, 0.1, 0.25, 0.9}) {
          long double least = 1e9;
          for (int k = 0; k <= 2000; ++k) {
            const long double z = low + width * k / 2000.0L;
            least = std::min(least, c * truth(z) - m * z);
          }
          const double bound = curve.least_gap({low, low + width}, c, m);
          EXPECT(least - 1e-3 < bound && bound < least + 1e-12);
        }
      }
    }
  }
}

}  // namespace

int main() {
  for (const bool is_tanh : {false, true}) {
    const double worst = worst_error(is_tanh);
    std::printf("%s: within %.3g\n", is_tanh ? "tanh" : "sigmoid", worst);
    EXPECT(worst < 0.999 * ouro::bounded::Logistic::kComputedError);
    test_the_checkers_curve(is_tanh);
  }
  return verdict();
}
