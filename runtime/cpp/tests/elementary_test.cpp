// The smooth curves as they are computed, against the C library in doubles and the error that the
// checker allows. With an argument, it takes every float32 from 2^-24 to 2^7 in size, and for the
// logarithm every one at all. That takes minutes.
#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <vector>

#include "check/curve.h"
#include "check/maximum.h"
#include "expect.h"
#include "infer/engine.h"

namespace {

using Floats = std::vector<float>;
using ouro::Activation;

constexpr std::size_t kWidth = 16;

struct Case {
  Activation activation;
  float parameter;
  double (*truth)(double z, double parameter);
  double error, error_share;  // Restated, so that the inner loop is quick.
  bool is_of_sum;
};

double gated(double z, double u) { return z / (1 + std::exp(-u)); }
double elu(double z, double alpha) { return z < 0 ? alpha * std::expm1(z) : z; }
double exponential(double z, double top) { return std::exp(std::min(z, top)); }
double power(double z, double p) { return std::pow(z, p); }

constexpr double kShare = 0x1p-20, kTiny = 0x1p-120;
const Case kCases[] = {
    {Activation::kElu, 4, elu, kShare, kShare, true},
    {Activation::kSoftplus, 0,
     [](double z, double) { return std::max(z, 0.0) + std::log1p(std::exp(-std::abs(z))); }, kShare,
     kShare, true},
    {Activation::kSilu, 0, [](double z, double) { return gated(z, z); }, kShare, kShare, true},
    {Activation::kGelu, 0, [](double z, double) { return z * std::erfc(-z * std::sqrt(0.5)) / 2; },
     kShare, kShare, true},
    {Activation::kGeluTanh, 0,
     [](double z, double) { return gated(z, 1.5957691216057307 * (z + 0.044715 * z * z * z)); },
     kShare, kShare, true},
    {Activation::kExp, FLT_MAX, exponential, kTiny, kShare, false},
    {Activation::kExp, 0, exponential, kTiny, kShare, false},
    {Activation::kLog, 0, [](double z, double) { return std::log(z); }, kShare, kShare, false},
    {Activation::kPower, -1, power, kTiny, kShare, false},
    {Activation::kPower, -0.5F, power, kTiny, kShare, false},
    {Activation::kPower, 0.5F, power, 0x1p-60, kShare, false},
    {Activation::kPower, 3, power, kTiny, kShare, false},
    {Activation::kPower, 8, power, kTiny, kShare, false},
};

ouro::Engine engine_of(const std::vector<ouro::Layer>& nodes, std::size_t inputs) {
  const ouro::Guard guard{Floats(inputs, -INFINITY), Floats(inputs, INFINITY),
                          std::vector<bool>(inputs), false};
  return {ouro::Network{Floats(inputs), nodes}, guard, nullptr};
}

float from_bits(std::uint32_t bits) {
  float value = 0;
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

// The largest error, as a share of what is allowed.
double worst_error(const Case& each, bool every) {
  ouro::Layer layer{
      1, kWidth, Floats(kWidth, 1), Floats(kWidth), each.activation, {each.parameter}};
  layer.op = ouro::Operator::kSparse;
  for (std::uint32_t k = 0; k < kWidth; ++k) layer.columns.push_back(k);
  const ouro::Engine engine = engine_of({layer}, kWidth);
  const auto computed = ouro::curve_of(layer, true), exact = ouro::curve_of(layer, false);
  EXPECT(computed->error == each.error && computed->error_share == each.error_share);
  every = every && each.activation != Activation::kPower;  // Those are a few correct roundings.
  Floats inputs(1 << 10), outputs(inputs.size());
  double worst = 0;
  bool enclosed = true;
  for (std::uint32_t bits = 0; bits < 0x7F000000;) {
    for (std::size_t k = 0; k < inputs.size(); k += 2) {
      inputs[k + 1] = -(inputs[k] = from_bits(std::min(bits, 0x7EFFFFFFU)));
      const bool is_near =
          each.activation == Activation::kLog || (0x1p-24F <= inputs[k] && inputs[k] < 128);
      bits += every && is_near ? 1 : (is_near ? 20'011 : 200'003);
    }
    std::size_t answered = 0;
    EXPECT(engine.infer_batch(inputs.data(), inputs.size() / kWidth, outputs.data(), &answered) ==
           OURO_OK);
    for (std::size_t k = 0; k < inputs.size(); ++k) {
      const double z = inputs[k];
      if (each.activation == Activation::kLog && !(kTiny <= z && z <= 0x1p126)) continue;
      const double truth = each.truth(z, each.parameter);
      if (!(std::abs(truth) < 0x1p127) || (each.parameter < 0 && std::abs(z) < kTiny)) continue;
      const double allowed = each.error + each.error_share * std::abs(each.is_of_sum ? z : truth);
      const double share = std::abs(outputs[k] - truth) / allowed;
      if (!(share <= worst)) worst = std::isnan(share) ? INFINITY : share;
      const bool is_never_negative =
          each.activation == Activation::kExp || each.activation == Activation::kSoftplus;
      enclosed = enclosed && (!is_never_negative || outputs[k] >= 0) &&
                 (each.activation != Activation::kExp || z > 0 || outputs[k] <= 1);
      if (k % (every ? 1021 : 13) != 0) continue;
      const ouro::Interval wide = computed->image({z, z}), narrow = exact->image({z, z});
      enclosed = enclosed && wide.low <= outputs[k] && outputs[k] <= wide.high &&
                 narrow.low <= truth && truth <= narrow.high &&
                 narrow.high - narrow.low <= 0x1p-38 * (1 + std::abs(truth));
    }
  }
  EXPECT(enclosed);
  return worst;
}

void test_the_logarithm_of_a_sum() {
  ouro::Layer gaps{2, 1, {1, -1}, {0}, Activation::kSoftplus}, sum{3, 1, {}, {0}};
  gaps.op = ouro::Operator::kSparse;
  gaps.columns = {0, 1};
  sum.op = ouro::Operator::kLogSum;
  sum.columns = {0, 1, 2};
  const ouro::Engine engine = engine_of({gaps, sum}, 2);
  double worst = 0;
  for (const float a : {0.0F, -0.3F, 1.7F, -40.0F, 1e9F, -1e9F}) {
    for (int step = -4000; step <= 4000; ++step) {
      const float row[] = {a, a + std::sinh(static_cast<float>(step) / 170)};
      float found = 0;
      EXPECT(engine.infer(row, &found) == OURO_OK);
      const double most = std::max(row[0], row[1]), least = std::min(row[0], row[1]);
      worst = std::max(worst, std::abs(found - most - std::log1p(std::exp(least - most))) /
                                  (1 + std::abs(most)));
    }
  }
  EXPECT(worst < ouro::Maximum::kLogSumError / 2);
}

}  // namespace

int main(int count, char** /*arguments*/) {
  for (const Case& each : kCases) {
    const double worst = worst_error(each, count > 1);
    std::printf("%s(%g): %.2f of what is allowed\n", ouro::name_of(each.activation),
                static_cast<double>(each.parameter), worst);
    EXPECT(worst < 0.75);
  }
  test_the_logarithm_of_a_sum();
  return verdict();
}
