#include "scorer.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <string>
#include <string_view>
#include <utility>

#include "common/loading.h"

namespace ouro::filter {
namespace {

using structure::fail;

constexpr double kFlushed = 0x1p-120;

std::vector<ouro_layer> layers_of(const ouro_model* model) {
  std::vector<ouro_layer> layers;
  for (ouro_layer layer; ouro_layer_of(model, layers.size(), &layer) == OURO_OK;) {
    layers.push_back(layer);
  }
  const auto is_hidden = [](const ouro_layer& layer) {
    return layer.outputs <= kMaxHidden && std::string_view(layer.activation) == "relu";
  };
  if (layers.size() < 2 || layers.front().inputs > kMaxInputs ||
      !std::all_of(layers.begin(), layers.end() - 1, is_hidden) || layers.back().outputs != 1 ||
      std::string_view(layers.back().activation) != "linear") {
    fail(OURO_ERROR_FORMAT,
         "a filter's network must be in float32, with at most 8 inputs, ReLU layers at most 64 "
         "wide, and one linear output");
  }
  return layers;
}

// Any float32 run has a value within `error` of `value`.
struct Bounded {
  double value, error;
};

// One neuron's sum of n products and a bias. If each input is h + d with |d| <= error, a run gives
// Σ w h + b + Σ w d + e, and by docs/guide/guarantee.md, with size = Σ |w| (|h| + error) + |b|,
//
//   |e| <= γ size + 2^-120 (n + 1 + Σ |w| + Σ (|h| + error)),   γ < 1.01 (n + 2) 2^-24.
//
// This takes (n + 2) 2^-23 for γ and doubles the second part. What that adds is a million times the
// rounding of the doubles here. The model's proof has excluded overflow in the box.
template <class Weight>
Bounded neuron(double bias, Weight weight, const Bounded* inputs, std::size_t n) {
  double sum = bias, inherited = 0, size = std::abs(bias), operands = static_cast<double>(n + 1);
  for (std::size_t i = 0; i < n; ++i) {
    const double w = weight(i), most = std::abs(inputs[i].value) + inputs[i].error;
    sum += w * inputs[i].value;
    inherited += std::abs(w) * inputs[i].error;
    size += std::abs(w) * most;
    operands += std::abs(w) + most;
  }
  return {sum, inherited + static_cast<double>(n + 2) * 0x1p-23 * size + 2 * kFlushed * operands};
}

}  // namespace

KernelChoice choose_kernel(const char* wanted) {
  const KernelChoice portable{"scalar", portable_kernel};
  KernelChoice fastest = portable;
#ifdef OURO_X86_KERNELS
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx2")) fastest = {"avx2", avx2_kernel};
#elif defined(__aarch64__)
  fastest.name = "neon";
#endif
  if (wanted == nullptr) return fastest;
  const std::string name = wanted;
  if (name == portable.name) return portable;
  // Wider vectors gain nothing on layers this narrow.
  if ((name == "avx512" ? "avx2" : name) == fastest.name) return fastest;
  if (name == "avx2" || name == "avx512" || name == "neon") {
    fail(OURO_ERROR_UNSUPPORTED, "this CPU cannot run the kernel " + name);
  }
  fail(OURO_ERROR_ARGUMENT, "unknown kernel; there are scalar, avx2, avx512 and neon");
}

Scorer::Scorer(const ouro_model* model, std::vector<Side> box, KernelChoice kernel)
    : box_(std::move(box)) {
  const std::vector<ouro_layer> layers = layers_of(model);
  if (layers.front().inputs != box_.size()) fail(OURO_ERROR_FORMAT, "the box does not fit");
  for (std::size_t i = 0; i < box_.size(); ++i) box_[i].centre = ouro_centre_of(model)[i];
  hidden_layers_ = static_cast<std::uint16_t>(layers.size() - 1);
  for (const ouro_layer& layer : layers) {
    while (groups_ * kGroup < layer.outputs) groups_ = static_cast<std::uint16_t>(2 * groups_);
  }

  const std::size_t width = groups_ * kGroup;
  weights_.resize((1 + box_.size() + (hidden_layers_ - 1U) * (1 + width) + 1) * groups_);
  std::size_t row = 0;
  const auto put = [&](std::size_t to_row, const float* from, std::size_t count, std::size_t step) {
    for (std::size_t j = 0; j < count; ++j) {
      weights_[to_row * groups_ + j / kGroup].lanes[j % kGroup] = from[j * step];
    }
  };
  for (std::size_t k = 0; k < hidden_layers_; ++k) {
    const ouro_layer& layer = layers[k];
    put(row, layer.bias, layer.outputs, 1);
    for (std::size_t i = 0; i < layer.inputs; ++i) {
      put(row + 1 + i, layer.weight + i, layer.outputs, layer.inputs);
    }
    row += 1 + (k == 0 ? box_.size() : width);
  }
  put(row, layers.back().weight, layers.back().inputs, 1);
  bias_ = layers.back().bias[0];
  kernel_ = kernel.make(groups_);
}

bool Scorer::surely_passes(const double* features) const noexcept {
  float centred[kMaxInputs] = {};
  if (!admit(features, centred)) return false;
  Bounded buffers[2][kMaxHidden] = {};
  Bounded *inputs = buffers[0], *outputs = buffers[1];
  std::size_t count = box_.size();
  for (std::size_t i = 0; i < count; ++i) {
    // Flushing cannot touch a feature that is 0 or at least 2^-100, nor its place in the box. So
    // every mode centres it alike, but for a subnormal centre or difference.
    if (features[i] != 0 && std::abs(features[i]) < 0x1p-100) return false;
    inputs[i] = {centred[i], kFlushed};
  }
  std::size_t row = 0;
  for (std::size_t layer = 0; layer < hidden_layers_; ++layer) {
    for (std::size_t j = 0; j < groups_ * kGroup; ++j) {
      const auto incoming = [&](std::size_t i) { return weight(row + 1 + i, j); };
      const Bounded sum = neuron(weight(row, j), incoming, inputs, count);
      outputs[j] = {std::max(sum.value, 0.0), sum.error};  // |relu(a) - relu(b)| <= |a - b|
    }
    row += 1 + count;
    count = groups_ * kGroup;
    std::swap(inputs, outputs);
  }
  const auto last = [&](std::size_t i) { return weight(row, i); };
  const Bounded score = neuron(bias_, last, inputs, count);
  return score.value > score.error + kFlushed;  // A subnormal score might compare as 0.
}

bool Scorer::has_weights_of(const Scorer& other) const noexcept {
  const auto same_centre = [](const Side& a, const Side& b) { return a.centre == b.centre; };
  const auto same_group = [](const Group& a, const Group& b) {
    return std::equal(a.lanes, a.lanes + kGroup, b.lanes);
  };
  return groups_ == other.groups_ && bias_ == other.bias_ &&
         std::equal(box_.begin(), box_.end(), other.box_.begin(), other.box_.end(), same_centre) &&
         std::equal(weights_.begin(), weights_.end(), other.weights_.begin(), other.weights_.end(),
                    same_group);
}

}  // namespace ouro::filter
