#include "infer/pack.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <new>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "bundle/bundle.h"
#include "error.h"
#include "infer/curves.h"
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
  return {Method::kNarrow,  false,        layer.activation,
          layer.parameters, layer.inputs, layer.outputs,
          stride,           weight,       bias};
}

PackedLayer pack_wide(const Layer& layer, bool many_zeros, Storage& storage) {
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
  const bool sparse = many_zeros && layer.inputs >= kMinSparseInputs &&
                      std::none_of(layer.bias.begin(), layer.bias.end(), subnormal);
  const Method method = sparse ? Method::kSparse : Method::kWide;
  return {method, false, layer.activation, layer.parameters, layer.inputs, layer.outputs, stride,
          weight, bias};
}

// `before` is the activation of all that it reads, or kLinear.
PackedLayer pack_floats(const Layer& layer, Activation before, Storage& storage) {
  bool many_zeros = false;
  computed::with_curve(before, [&](auto curve) { many_zeros = decltype(curve)::kGivesZeros; });
  PackedLayer packed = layer.outputs <= kMaxNarrowOutputs ? pack_narrow(layer, storage)
                                                          : pack_wide(layer, many_zeros, storage);
  computed::with_curve(layer.activation,
                       [&](auto curve) { packed.has_long_curve = decltype(curve)::kIsLong; });
  return packed;
}

// Lays out one row's floats: two buffers that steps write to in turn, and then room for the values
// that a later node reads. Until `finish`, a place is its area times kArea, plus its index there.
class Steps {
 public:
  Steps(std::size_t inputs, std::vector<PackedLayer>& steps)
      : steps_(steps), sizes_{padded(inputs), 0, 0} {}

  std::size_t latest() const { return buffer_ * kArea; }

  void add(const PackedLayer& step) {
    next_buffer(step.outputs);
    steps_.push_back(step);
  }

  // Into a buffer, one after another.
  void gather(std::vector<Copy> parts, std::size_t width) {
    std::size_t to = next_buffer(width);
    for (Copy& part : parts) {
      part.to = std::exchange(to, to + part.count);
      part.fills_buffer = &part == &parts.back();
      copy(part);
    }
  }

  // Returns where the latest values now are. `others` says whether earlier ones are still needed.
  std::size_t set_aside(std::size_t width, bool others) {
    const std::size_t start = others ? aside_ : 0;
    sizes_[2] = std::max(sizes_[2], aside_ = start + padded(width));
    copy({latest(), 2 * kArea + start, width});
    return 2 * kArea + start;
  }

  void finish(Plan& plan) {
    const std::size_t starts[] = {0, sizes_[0], sizes_[0] + sizes_[1]};
    for (PackedLayer& step : steps_) {
      for (std::size_t* place : {&step.copy.from, &step.copy.to}) {
        *place = starts[*place / kArea] + *place % kArea;
      }
    }
    plan.first_buffer = sizes_[0];
    plan.scratch = starts[2] + sizes_[2];
  }

 private:
  static constexpr std::size_t kArea = 2 * kMaxWidth * kMaxNodes;

  std::size_t next_buffer(std::size_t width) {
    buffer_ = 1 - buffer_;
    sizes_[buffer_] = std::max(sizes_[buffer_], padded(width));
    return latest();
  }

  void copy(const Copy& what) {
    steps_.push_back({Method::kCopy, false, {}, {}, 0, 0, 0, nullptr, nullptr, nullptr, what});
  }

  std::vector<PackedLayer>& steps_;
  std::size_t sizes_[3];
  std::size_t buffer_ = 0, aside_ = 0;
};

void pack_binary(const Network& network, Steps& steps, Storage& storage) {
  const BitLayers& bits = storage.bits.emplace(network).layers();
  const Layer& last = network.nodes.back();
  float* bias = storage.zeros(last.outputs);
  std::copy(last.bias.begin(), last.bias.end(), bias);
  const std::size_t outputs = bits.last != nullptr ? last.outputs : last.inputs;
  steps.add(pack_floats(network.nodes.front(), Activation::kLinear, storage));
  steps.add({Method::kBits,
             false,
             Activation::kLinear,
             {},
             bits.inputs,
             outputs,
             0,
             nullptr,
             bias,
             &bits});
  if (bits.last == nullptr) steps.add(pack_floats(last, Activation::kLinear, storage));
}

// Origins are numbered as in Wiring, so origin k is the latest when node k runs.
void pack_graph(const Network& network, Steps& steps, Storage& storage) {
  const Wiring wiring(network);
  const auto start = [&](std::size_t origin) { return origin > 0 ? wiring.first(origin - 1) : 0; };
  const std::size_t count = network.nodes.size();
  std::vector<std::size_t> last_reader(count), aside(count);
  for (std::size_t k = 0; k < count; ++k) {
    for (const std::size_t value : wiring.reads(k)) last_reader[wiring.origin(value)] = k;
  }
  std::size_t needed_until = 0;  // The last node that reads what has been set aside.
  for (std::size_t k = 0; k < count; ++k) {
    if (last_reader[k] > k) {
      aside[k] = steps.set_aside(wiring.first(k) - start(k), needed_until >= k);
      needed_until = std::max(needed_until, last_reader[k]);
    }
    const Layer& node = network.nodes[k];
    std::vector<Copy> parts;
    for (auto [value, left] : node.sources) {
      while (left > 0) {
        const std::size_t origin = wiring.origin(value);
        const std::size_t length = std::min(left, wiring.first(origin) - value);
        const std::size_t place = origin == k ? steps.latest() : aside[origin];
        parts.push_back({place + value - start(origin), 0, length});
        value += length;
        left -= length;
      }
    }
    if (!parts.empty()) steps.gather(parts, node.inputs);
    const bool follows = k > 0 && parts.empty();
    steps.add(pack_floats(node, follows ? network.nodes[k - 1].activation : Activation::kLinear,
                          storage));
  }
}

}  // namespace

std::shared_ptr<const Plan> pack(const Network& network, const Guard& guard) {
  confirm_well_formed(network);  // The kernels' stack buffers rely on its limits.
  const std::size_t inputs = network.inputs();
  if (guard.low.size() != inputs || guard.high.size() != inputs || guard.integer.size() != inputs) {
    throw Error(OURO_ERROR_ARGUMENT, "the guard does not have one range per input");
  }
  const auto storage = std::make_shared<Storage>();
  storage->input_groups = pack_inputs(network.centre, guard);
  Steps steps(inputs, storage->layers);
  (network.is_binary() ? pack_binary : pack_graph)(network, steps, *storage);

  Plan& plan = storage->plan;
  plan.inputs = inputs;
  plan.outputs = network.outputs();
  plan.clamp = guard.clamp;
  plan.input_groups = storage->input_groups.data();
  plan.layers = storage->layers.data();
  plan.layers_end = plan.layers + storage->layers.size();
  steps.finish(plan);
  if (plan.scratch > kMostScratch) {
    throw Error(OURO_ERROR_LIMIT, "the network needs more than 16,384 values of a row at once");
  }
  return {storage, &plan};
}

}  // namespace ouro
