// A plain reading of docs/internals/inference.md, and the means to compare every kernel with it.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <limits>
#include <string>
#include <vector>

#include "infer/engine.h"

namespace infer_reference {

using ouro::Activation;
using ouro::Engine;
using ouro::Guard;
using ouro::Network;
using std::size_t;
using Floats = std::vector<float>;
using Shape = std::vector<size_t>;

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr float kUntouched = -12345.0F;

inline int failures = 0;

inline void expect(bool holds, const std::string& what) {
  if (!holds && ++failures <= 20) std::fprintf(stderr, "FAILED: %s\n", what.c_str());
}

// The standard distributions differ between libraries, and the signature must not.
struct Random {
  std::uint64_t state;

  size_t below(size_t limit) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    return static_cast<size_t>(state >> 33U) % limit;
  }
  Floats floats(size_t count, float scale) {
    Floats values(count);
    for (float& value : values)
      value = (static_cast<float>(below(1U << 24U)) / 0x1p23F - 1) * scale;
    return values;
  }
};

inline Network make_network(const Shape& shape, Random& random) {
  Network network{random.floats(shape[0], 1), {}};
  for (size_t l = 1; l < shape.size(); ++l) {
    const size_t inputs = shape[l - 1];
    const size_t outputs = shape[l];
    const bool relu = random.below(4) < (l + 1 < shape.size() ? 3U : 1U);
    network.nodes.push_back(
        {inputs, outputs,
         random.floats(inputs * outputs, 2 / std::sqrt(static_cast<float>(inputs))),
         random.floats(outputs, 0.5F), relu ? Activation::kRelu : Activation::kLinear});
  }
  return network;
}

inline Guard make_guard(size_t inputs, float reach = kInfinity) {
  return {Floats(inputs, -reach), Floats(inputs, reach), std::vector<bool>(inputs), false};
}

inline float reference_sum(const ouro::Layer& layer, size_t output, const Floats& h) {
  const size_t chains = layer.outputs <= 4 ? 16 : 1;
  float chain[16] = {layer.bias[output]};
  for (size_t i = 0; i < layer.inputs; ++i) {
    chain[i % chains] = std::fma(layer.weight[output * layer.inputs + i], h[i], chain[i % chains]);
  }
  for (size_t half = chains / 2; half > 0; half /= 2) {
    for (size_t k = 0; k < half; ++k) chain[k] = chain[k] + chain[k + half];
  }
  return chain[0];
}

inline float reference_count(const ouro::Layer& layer, size_t output, const Floats& h) {
  float count = 0;
  for (size_t i = 0; i < layer.inputs; ++i) count += layer.weight[output * layer.inputs + i] * h[i];
  return count + layer.bias[output];
}

inline float reference_growth(float t) {
  t = std::min(t, 8.0F);
  float m = 0;
  for (const float factorial : {5040.0F, 720.0F, 120.0F, 24.0F, 6.0F, 2.0F, 1.0F}) {
    m = std::fma(m, t, 1 / factorial);
  }
  m *= t;
  for (int k = 0; k < 3; ++k) m = std::fma(m, m, m + m);
  return m;
}

inline float reference_activation(const ouro::Layer& layer, float sum) {
  const auto [first, second] = layer.parameters;
  if (layer.activation == Activation::kRelu) return sum < 0 ? 0.0F : sum;
  if (layer.activation == Activation::kLeakyRelu) return sum < 0 ? first * sum : sum;
  if (layer.activation == Activation::kClip) return std::clamp(sum, first, second);
  if (layer.activation == Activation::kSign) return sum == 0 ? first : (sum < 0 ? -1.0F : 1.0F);
  if (layer.activation == Activation::kSigmoid) {
    const float tail = 1 / (reference_growth(std::abs(sum) / 8) + 2);
    return sum < 0 ? tail : 1 - tail;
  }
  if (layer.activation == Activation::kTanh) {
    const float m = reference_growth(std::abs(sum) / 4);
    return std::copysign(m < 0x1p-100F ? 0 : 1 / (2 / m + 1), sum);
  }
  return sum;
}

inline Floats reference(const Network& network, const Floats& rows) {
  Floats results;
  for (size_t start = 0; start < rows.size(); start += network.inputs()) {
    Floats h(network.inputs()), values;
    for (size_t i = 0; i < h.size(); ++i) h[i] = rows[start + i] - network.centre[i];
    for (const ouro::Layer& layer : network.nodes) {
      values.insert(values.end(), h.begin(), h.end());
      if (!layer.sources.empty()) h.clear();
      for (const auto& [first, count] : layer.sources) {
        h.insert(h.end(), &values[first], &values[first] + count);
      }
      const bool on_bits =
          network.is_binary() && &layer != network.nodes.data() && ouro::is_ternary(layer);
      Floats next(layer.outputs);
      for (size_t j = 0; j < layer.outputs; ++j) {
        const float sum = on_bits ? reference_count(layer, j, h) : reference_sum(layer, j, h);
        next[j] = reference_activation(layer, sum);
      }
      h = next;
    }
    for (const float value : h) results.push_back(value + 0.0F);
  }
  return results;
}

// The sign and payload of a NaN are not promised.
inline std::uint32_t bits(float value) {
  std::uint32_t word = 0x7FC00000;
  if (!std::isnan(value)) std::memcpy(&word, &value, sizeof word);
  return word;
}

// Whether `got` starts with `count` values of `wanted`, and is untouched after them.
inline bool matches(const Floats& got, const Floats& wanted, size_t count) {
  for (size_t i = 0; i < got.size(); ++i) {
    if (bits(got[i]) != bits(i < count ? wanted[i] : kUntouched)) return false;
  }
  return true;
}

inline std::string describe(const std::string& kernel, const Network& network) {
  std::string text = kernel + " " + std::to_string(network.inputs());
  for (const ouro::Layer& layer : network.nodes)
    text.append("-").append(std::to_string(layer.outputs));
  return text;
}

// Runs `rows` one by one, as a whole batch, and as each of the `shorter` batches.
inline void expect_answers(const Network& network, const Guard& guard, const Floats& rows,
                           const Floats& wanted, const std::string& what, Shape shorter = {}) {
  const size_t count = rows.size() / network.inputs();
  shorter.push_back(count);
  for (const std::string& kernel : ouro::available_kernels()) {
    const Engine engine(network, guard, kernel.c_str());
    const std::string label = what + ", " + describe(kernel, network);
    Floats got(wanted.size() + 16, kUntouched);
    for (size_t r = 0; r < count; ++r) {
      expect(engine.infer(&rows[r * network.inputs()], &got[r * network.outputs()]) == OURO_OK,
             label + ": status of a row");
    }
    expect(matches(got, wanted, wanted.size()), label + ": bits of single rows");
    for (const size_t size : shorter) {
      std::fill(got.begin(), got.end(), kUntouched);
      size_t answered = size + 1;
      const ouro_status status = engine.infer_batch(rows.data(), size, got.data(), &answered);
      expect(
          status == OURO_OK && answered == size && matches(got, wanted, size * network.outputs()),
          label + ": batch of " + std::to_string(size));
    }
  }
}

inline void expect_reference(const Network& network, const Floats& rows, const std::string& what,
                             const Shape& shorter = {}) {
  expect_answers(network, make_guard(network.inputs()), rows, reference(network, rows), what,
                 shorter);
}

}  // namespace infer_reference
