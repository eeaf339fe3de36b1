#include "backend/reference.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "error.h"

namespace ouro {
namespace {

constexpr double kEndless = std::numeric_limits<double>::infinity();

struct Span {
  double low;
  double high;
};

// Every activation keeps order, so it maps the ends of a span to the ends of its image.
double activated(const Layer& layer, double sum) {
  const ActivationParameters& parameters = layer.parameters;
  switch (layer.activation) {
    case Activation::kLinear:
      break;
    case Activation::kSigmoid:
    case Activation::kTanh:
      throw Error(OURO_ERROR_UNSUPPORTED, "its sigmoid and tanh have no known error bound");
    case Activation::kSign:
      throw Error(OURO_ERROR_UNSUPPORTED, "it does not run binary networks");
    case Activation::kRelu:
      return std::max(sum, 0.0);
    case Activation::kLeakyRelu:
      return std::max(sum, parameters.leak * sum);
    case Activation::kClip:
      return std::clamp<double>(sum, parameters.low, parameters.high);
  }
  return sum;
}

// Encloses what float32 arithmetic in any order makes of a row, by the rounding term of
// docs/guarantee.md. No proof rests on this: it only decides when a back end is refused.
std::vector<Span> any_order_spans(const Network& network, const float* row) {
  std::vector<Span> values;
  for (std::size_t i = 0; i < network.inputs(); ++i) {
    const float centred = row[i] - network.centre[i];
    values.push_back({centred, centred});
  }
  for (const Layer& layer : network.layers) {
    const double steps = static_cast<double>(layer.inputs + 3) * 0x1p-24;
    std::vector<Span> next(layer.outputs);
    for (std::size_t j = 0; j < layer.outputs; ++j) {
      Span sum{layer.bias[j], layer.bias[j]};
      double size = std::abs(sum.low), flushable = 1 + 1 / kMinLeak;
      for (std::size_t i = 0; i < layer.inputs; ++i) {
        const double weight = layer.weight[j * layer.inputs + i];
        const double a = weight * values[i].low, b = weight * values[i].high;
        sum = {sum.low + std::min(a, b), sum.high + std::max(a, b)};
        size += std::max(std::abs(a), std::abs(b));
        flushable += 1 + std::abs(weight) + std::max(-values[i].low, values[i].high);
      }
      // Only a proof over the reals lets a sum overflow, and it promises nothing then.
      if (!(size < 0x1p127)) return std::vector<Span>(network.outputs(), {-kEndless, kEndless});
      const double rounding = steps / (1 - steps) * size + 0x1p-120 * flushable;
      next[j] = {activated(layer, sum.low - rounding), activated(layer, sum.high + rounding)};
    }
    values = std::move(next);
  }
  return values;
}

}  // namespace

bool same_bits(float a, float b) {
  return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
}

bool Expected::admits(float answer) const {
  const bool overflows = low == -kEndless;
  return same_bits(answer, native) || (low <= answer && answer <= high) || overflows;
}

Reference::Reference(const Network& network, Engine native, BackendKind kind)
    : native_(std::move(native)),
      outputs_(network.outputs()),
      any_order_(kind == BackendKind::kAnyOrder ? network : Network{}) {}

std::vector<float> Reference::native_answers(const float* row) const {
  std::vector<float> answers(outputs_);
  if (native_.infer(row, answers.data()) != OURO_OK) {
    throw Error(OURO_ERROR_PRECISION, "the back end answered a row that the native guard refuses");
  }
  return answers;
}

std::vector<Expected> Reference::expected(const float* row) const {
  const std::vector<float> native = native_answers(row);
  const std::vector<Span> spans = any_order_.layers.empty()
                                      ? std::vector<Span>(outputs_, {kEndless, -kEndless})
                                      : any_order_spans(any_order_, row);
  std::vector<Expected> all(outputs_);
  for (std::size_t j = 0; j < outputs_; ++j) all[j] = {native[j], spans[j].low, spans[j].high};
  return all;
}

bool Reference::agrees(const float* row, const float* answers) const {
  const std::vector<float> native = native_answers(row);
  if (std::equal(native.begin(), native.end(), answers, same_bits)) return true;
  const std::vector<Expected> all = expected(row);
  return std::equal(all.begin(), all.end(), answers,
                    [](const Expected& wanted, float answer) { return wanted.admits(answer); });
}

}  // namespace ouro
