#include "infer/pack.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <new>
#include <optional>
#include <string>
#include <vector>

#include "error.h"
#include "infer/pack_bits.h"

namespace ouro {
namespace {

// Finding the zeros costs a mispredicted branch or so, which a shorter layer does not earn back.
constexpr std::size_t kMinSparseInputs = 32;

constexpr std::align_val_t kGroupAlignment{kLanes * sizeof(float)};

struct AlignedDelete {
  void operator()(float* array) const { ::operator delete[](array, kGroupAlignment); }
};

struct Storage {
  Plan plan{};
  std::vector<InputGroup> input_groups;
  std::vector<PackedLayer> layers;
  std::vector<std::unique_ptr<float[], AlignedDelete>> arrays;
  std::optional<PackedBits> bits;

  float* zeros(std::size_t count) {
    auto& array = arrays.emplace_back();
    array.reset(new (kGroupAlignment) float[count]());
    return array.get();
  }
};

std::size_t groups(std::size_t width) { return (width + kLanes - 1) / kLanes; }
std::size_t padded(std::size_t width) { return groups(width) * kLanes; }

// The kernels' stack buffers rely on these limits.
void require_consistent_shapes(const Network& network, const Guard& guard) {
  const auto require = [](bool holds, const char* fault) {
    if (!holds) throw Error(OURO_ERROR_ARGUMENT, std::string("cannot run the network: ") + fault);
  };
  std::size_t width = network.inputs();
  require(!network.layers.empty(), "it has no layers");
  require(width >= 1 && width <= kMaxWidth, "it has no inputs, or too many");
  require(guard.low.size() == width && guard.high.size() == width && guard.integer.size() == width,
          "the guard does not have one range per input");
  for (const Layer& layer : network.layers) {
    require(layer.inputs == width, "a layer does not fit the one before it");
    width = layer.outputs;
    require(width >= 1 && width <= kMaxWidth, "a layer has no outputs, or too many");
    require(layer.weight.size() == layer.inputs * width && layer.bias.size() == width,
            "a layer's weights do not match its shape");
  }
}

std::vector<InputGroup> pack_inputs(const std::vector<float>& centre, const Guard& guard) {
  std::vector<InputGroup> packed(groups(centre.size()));
  for (std::size_t i = 0; i < centre.size(); ++i) {
    InputGroup& group = packed[i / kLanes];
    const std::size_t lane = i % kLanes;
    // Clamping must leave an integer input whole.
    const float low = guard.integer[i] ? std::ceil(guard.low[i]) : guard.low[i];
    const float high = guard.integer[i] ? std::floor(guard.high[i]) : guard.high[i];
    if (!(low <= high)) {
      throw Error(OURO_ERROR_ARGUMENT, "the range of input " + std::to_string(i) + " is empty");
    }
    group.low[lane] = group.accept_low[lane] = low;
    group.high[lane] = group.accept_high[lane] = high;
    if (guard.clamp) {
      group.accept_low[lane] = -std::numeric_limits<float>::infinity();
      group.accept_high[lane] = std::numeric_limits<float>::infinity();
    }
    group.centre[lane] = centre[i];
    if (guard.integer[i]) group.integer = static_cast<std::uint16_t>(group.integer | 1U << lane);
  }
  return packed;
}

PackedLayer pack_narrow(const Layer& layer, Storage& storage) {
  const std::size_t stride = padded(layer.inputs);
  float* weight = storage.zeros(layer.outputs * stride);
  float* bias = storage.zeros(layer.outputs * kLanes);
  for (std::size_t j = 0; j < layer.outputs; ++j) {
    std::copy_n(&layer.weight[j * layer.inputs], layer.inputs, weight + j * stride);
    bias[j * kLanes] = layer.bias[j];
  }
  return {Method::kNarrow, layer.activation, layer.parameters, layer.inputs,
          layer.outputs,   stride,           weight,           bias};
}

PackedLayer pack_wide(const Layer& layer, bool after_relu, Storage& storage) {
  // A kernel walks down a few columns at a time. With an odd number of cache lines per input they
  // spread over all cache sets; with a power of two they would crowd into a few.
  const std::size_t lines = groups(layer.outputs);
  const std::size_t stride = (lines > 2 ? lines | 1U : lines) * kLanes;
  float* weight = storage.zeros((layer.inputs + kPrefetchInputs) * stride);
  float* bias = storage.zeros(stride);
  for (std::size_t j = 0; j < layer.outputs; ++j) {
    for (std::size_t i = 0; i < layer.inputs; ++i) {
      weight[i * stride + j] = layer.weight[j * layer.inputs + i];
    }
    bias[j] = layer.bias[j];
  }
  // With flush-to-zero, adding a zero product flushes a subnormal bias. Skipping it would not.
  const auto subnormal = [](float value) { return std::fpclassify(value) == FP_SUBNORMAL; };
  const bool sparse = after_relu && layer.inputs >= kMinSparseInputs &&
                      std::none_of(layer.bias.begin(), layer.bias.end(), subnormal);
  const Method method = sparse ? Method::kSparse : Method::kWide;
  return {method,        layer.activation, layer.parameters, layer.inputs,
          layer.outputs, stride,           weight,           bias};
}

PackedLayer pack_floats(const Layer& layer, bool after_relu, Storage& storage) {
  return layer.outputs <= kMaxNarrowOutputs ? pack_narrow(layer, storage)
                                            : pack_wide(layer, after_relu, storage);
}

void pack_binary(const Network& network, Storage& storage) {
  const BitLayers& bits = storage.bits.emplace(network).layers();
  const Layer& last = network.layers.back();
  float* bias = storage.zeros(last.outputs);
  std::copy(last.bias.begin(), last.bias.end(), bias);
  const std::size_t outputs = bits.last != nullptr ? last.outputs : last.inputs;
  storage.layers = {
      pack_floats(network.layers.front(), false, storage),
      {Method::kBits, Activation::kLinear, {}, bits.inputs, outputs, 0, nullptr, bias, &bits}};
  if (bits.last == nullptr) storage.layers.push_back(pack_floats(last, false, storage));
}

}  // namespace

std::shared_ptr<const Plan> pack(const Network& network, const Guard& guard) {
  require_consistent_shapes(network, guard);
  const auto storage = std::make_shared<Storage>();
  storage->input_groups = pack_inputs(network.centre, guard);

  if (network.is_binary()) {
    pack_binary(network, *storage);
  } else {
    bool after_relu = false;
    for (const Layer& layer : network.layers) {
      storage->layers.push_back(pack_floats(layer, after_relu, *storage));
      after_relu = layer.activation == Activation::kRelu;
    }
  }
  std::size_t buffers[2] = {padded(network.inputs()), 0};
  for (std::size_t k = 0; k < storage->layers.size(); ++k) {
    std::size_t& buffer = buffers[(k + 1) % 2];
    buffer = std::max(buffer, padded(storage->layers[k].outputs));
  }

  Plan& plan = storage->plan;
  plan.inputs = network.inputs();
  plan.outputs = network.outputs();
  plan.clamp = guard.clamp;
  plan.input_groups = storage->input_groups.data();
  plan.layers = storage->layers.data();
  plan.layers_end = plan.layers + storage->layers.size();
  plan.first_buffer = buffers[0];
  plan.scratch = buffers[0] + buffers[1];
  return {storage, &plan};
}

}  // namespace ouro
