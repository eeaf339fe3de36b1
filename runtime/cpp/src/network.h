// The weights that the checker proves things about and that the kernels run.
#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

namespace ouro {

constexpr std::size_t kMaxWidth = 4096;  // Of any layer, and of the input.
constexpr std::size_t kMaxLayers = 64;

enum class Activation { kLinear, kRelu, kLeakyRelu, kClip, kSigmoid, kTanh, kSign };
inline constexpr const char* kActivationNames[] = {"linear",  "relu", "leaky-relu", "clip",
                                                   "sigmoid", "tanh", "sign"};

constexpr bool is_smooth(Activation activation) {
  return activation == Activation::kSigmoid || activation == Activation::kTanh;
}

// The most by which a computed sigmoid or tanh differs from the true one (infer/smooth.h).
constexpr double kSmoothError = 0x1p-22;

constexpr float kMinLeak = 0x1p-20F;

struct ActivationParameters {
  float leak = 0;  // Leaky ReLU: the slope below zero, from kMinLeak to 1.
  float low = 0;   // Clip: low < high, and neither is subnormal.
  float high = 0;
};

// How far a sum may be from its exact value in the file that the network was imported from: this
// share of the sizes of its terms, and this amount. It only widens what a proof must cover.
struct Deviation {
  float share = 0;  // Neither is negative.
  float amount = 0;
};

struct Layer {
  std::size_t inputs = 0;
  std::size_t outputs = 0;
  std::vector<float> weight;  // [outputs][inputs]
  std::vector<float> bias;    // [outputs]
  Activation activation = Activation::kLinear;
  ActivationParameters parameters{};
  float at_zero = 0;                   // The value of a sign there: -1, 0 or 1.
  std::vector<Deviation> deviation{};  // [outputs], or empty.
};

// y = layers(x - centre). Every number is finite.
struct Network {
  std::vector<float> centre;
  std::vector<Layer> layers;  // At least one.

  std::size_t inputs() const { return centre.size(); }
  std::size_t outputs() const { return layers.back().outputs; }

  // Then every layer but the last is a sign, the last is linear, and the layers between the first
  // and the last are ternary. Their sums are exact, and no bias of theirs is subnormal.
  bool is_binary() const { return layers.front().activation == Activation::kSign; }
};

inline bool is_ternary(const Layer& layer) {
  return std::all_of(layer.weight.begin(), layer.weight.end(),
                     [](float weight) { return weight == -1 || weight == 0 || weight == 1; });
}

}  // namespace ouro
