#include "infer/pack.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <new>
#include <optional>
#include <string>
#include <tuple>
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
  std::vector<std::vector<Tap>> taps;
  std::vector<std::vector<std::uint32_t>> places;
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
  const Method method = sparse ? Method::kSkipping : Method::kWide;
  return {method, false, layer.activation, layer.parameters, layer.inputs, layer.outputs, stride,
          weight, bias};
}

// `before` is the activation of the first value that it reads, or kLinear.
PackedLayer pack_floats(const Layer& layer, Activation before, Storage& storage) {
  bool many_zeros = false;
  computed::with_curve(before, [&](auto curve) { many_zeros = decltype(curve)::kGivesZeros; });
  return layer.outputs <= kMaxNarrowOutputs ? pack_narrow(layer, storage)
                                            : pack_wide(layer, many_zeros, storage);
}

// `place` has that of each value so far.
PackedLayer pack_sparse(const Layer& layer, const std::vector<std::size_t>& place,
                        Storage& storage) {
  constexpr Method kMethods[] = {Method::kWide, Method::kSparse, Method::kProduct, Method::kMax,
                                 Method::kLogSum};
  float* weight = storage.zeros(layer.has_weights() ? padded(layer.outputs) * layer.inputs : 0);
  float* bias = storage.zeros(padded(layer.outputs));
  std::copy(layer.bias.begin(), layer.bias.end(), bias);
  std::vector<Tap>& taps = storage.taps.emplace_back();
  std::vector<std::uint32_t>& places = storage.places.emplace_back();
  for (std::size_t first = 0; first < layer.outputs; first += kLanes) {
    const std::size_t lanes = std::min(kLanes, layer.outputs - first);
    for (std::size_t k = 0; k < layer.inputs; ++k) {
      const std::size_t start = places.size();
      bool same = true, run = true;
      for (std::size_t n = 0; n < lanes; ++n) {
        const std::size_t term = (first + n) * layer.inputs + k;
        if (layer.has_weights()) weight[taps.size() * kLanes + n] = layer.weight[term];
        places.push_back(static_cast<std::uint32_t>(place[layer.columns[term]]));
        same = same && places.back() == places[start];
        run = run && places.back() == places[start] + n;
      }
      Tap tap{Tap::kScattered, static_cast<std::uint32_t>(start)};
      if (same || run) {
        const Tap::Kind kind = places[start] % kLanes == 0 ? Tap::kGroup : Tap::kRun;
        tap = {same ? Tap::kSame : kind, places[start]};
        places.resize(start);
      }
      taps.push_back(tap);
    }
  }
  PackedLayer packed{kMethods[static_cast<std::size_t>(layer.op)],
                     false,
                     layer.activation,
                     layer.parameters,
                     layer.inputs,
                     layer.outputs,
                     0,
                     weight,
                     bias};
  packed.taps = taps.data();
  packed.places = places.data();
  return packed;
}

// The steps of a chain write to them in turn.
void use_two_buffers(std::size_t inputs, Storage& storage) {
  std::size_t sizes[] = {padded(inputs), 0}, turn = 0;
  for (const PackedLayer& step : storage.layers) {
    turn = 1 - turn;
    sizes[turn] = std::max(sizes[turn], padded(step.outputs));
  }
  std::size_t latest = 0;
  for (PackedLayer& step : storage.layers) {
    step.from = latest;
    step.to = latest = sizes[0] - latest;
  }
  storage.plan.scratch = sizes[0] + sizes[1];
}

// One row's floats in a graph. Values keep their place until the last node that reads them has run.
class Room {
 public:
  // The first free place for values that are needed from node `now` to node `until`.
  std::size_t take(std::size_t width, std::size_t now, std::size_t until) {
    std::size_t start = 0;
    for (auto held = held_.begin(); held != held_.end();) {
      if (held->second.until < now) {
        held = held_.erase(held);
        continue;
      }
      if (start + padded(width) <= held->first) break;
      start = (held++)->second.end;
    }
    held_[start] = {start + padded(width), until};
    size_ = std::max(size_, start + padded(width));
    return start;
  }

  std::size_t size() const { return size_; }

 private:
  struct Held {
    std::size_t end, until;
  };
  std::map<std::size_t, Held> held_;
  std::size_t size_ = 0;
};

void pack_binary(const Network& network, Storage& storage) {
  const BitLayers& bits = storage.bits.emplace(network).layers();
  const Layer& last = network.nodes.back();
  float* bias = storage.zeros(last.outputs);
  std::copy(last.bias.begin(), last.bias.end(), bias);
  const std::size_t outputs = bits.last != nullptr ? last.outputs : last.inputs;
  std::vector<PackedLayer>& steps = storage.layers;
  steps.push_back(pack_floats(network.nodes.front(), Activation::kLinear, storage));
  steps.push_back({Method::kBits,
                   false,
                   Activation::kLinear,
                   {},
                   bits.inputs,
                   outputs,
                   0,
                   nullptr,
                   bias,
                   &bits});
  if (bits.last == nullptr) steps.push_back(pack_floats(last, Activation::kLinear, storage));
}

// Where a dense node finds what it reads, in one run from the start of a group.
std::size_t gathered(const std::vector<std::size_t>& reads, const std::vector<std::size_t>& place,
                     std::size_t now, Room& room, Storage& storage) {
  std::vector<PackedLayer> copies;
  for (std::size_t i = 0; i < reads.size(); ++i) {
    if (i == 0 || place[reads[i]] != place[reads[i - 1]] + 1) {
      copies.push_back({Method::kCopy,
                        false,
                        Activation::kLinear,
                        {},
                        0,
                        0,
                        0,
                        nullptr,
                        nullptr,
                        nullptr,
                        place[reads[i]],
                        i});
    }
    ++copies.back().outputs;
  }
  if (copies.size() == 1 && copies[0].from % kLanes == 0) return copies[0].from;
  const std::size_t start = room.take(reads.size(), now, now);
  for (PackedLayer& copy : copies) copy.to += start;
  storage.layers.insert(storage.layers.end(), copies.begin(), copies.end());
  return start;
}

void pack_graph(const Network& network, Storage& storage) {
  const Wiring wiring(network);
  const std::size_t count = network.nodes.size();
  std::vector<std::size_t> last_reader(count + 1), place, step_of;  // The first is by origin.
  for (std::size_t k = 0; k < count; ++k) {
    for (const std::size_t origin : wiring.origins(k)) last_reader[origin] = k;
  }
  const auto by_content = [](const Layer* a, const Layer* b) {
    return std::tie(a->activation, a->bias, a->weight) <
           std::tie(b->activation, b->bias, b->weight);
  };
  std::map<const Layer*, std::size_t, decltype(by_content)> first_with(by_content);
  Room room;
  const auto placed = [&](std::size_t width, std::size_t now, std::size_t until) {
    const std::size_t start = room.take(width, now, std::max(now, until));
    for (std::size_t n = 0; n < width; ++n) place.push_back(start + n);
    return start;
  };
  placed(network.inputs(), 0, last_reader[0]);
  for (std::size_t k = 0; k < count; ++k) {
    const Layer& node = network.nodes[k];
    step_of.push_back(storage.layers.size());
    if (k + 1 < count && network.nodes[k + 1].has_gaps()) {  // Only the proof needs it.
      place.resize(place.size() + node.outputs);
      continue;
    }
    PackedLayer step{};
    if (node.is_dense()) {
      const std::size_t origin = wiring.origin(wiring.reads(k).front());
      const Activation before =
          origin > 0 ? network.nodes[origin - 1].activation : Activation::kLinear;
      // A matrix that is applied to several rows is kept once, so that it stays in the cache.
      const std::size_t earlier = first_with.try_emplace(&node, k).first->second;
      step = earlier < k ? storage.layers[step_of[earlier]] : pack_floats(node, before, storage);
      step.parameters = node.parameters;
      step.from = gathered(wiring.reads(k), place, k, room, storage);
    } else {
      step = pack_sparse(node, place, storage);
    }
    step.to = placed(node.outputs, k, last_reader[k + 1]);
    step_of.back() = storage.layers.size();
    storage.layers.push_back(step);
  }
  storage.plan.scratch = room.size();
}

void find_relu_layers(const Network& network, Plan& plan) {
  plan.relu_end = plan.layers;
  if (!network.is_chain()) return;
  const PackedLayer* const end =
      std::find_if(plan.layers, plan.layers_end, [](const PackedLayer& step) {
        return step.method > Method::kSkipping || step.activation != Activation::kRelu;
      });
  plan.relu_end = end;
  plan.ends_in_one_sum = end != plan.layers && end + 1 == plan.layers_end &&
                         end->method == Method::kNarrow && end->outputs == 1 &&
                         end->activation == Activation::kLinear;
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
  (network.is_binary() ? pack_binary : pack_graph)(network, *storage);
  if (network.is_chain()) use_two_buffers(inputs, *storage);
  for (PackedLayer& step : storage->layers) {
    computed::with_curve(step.activation,
                         [&](auto curve) { step.has_long_curve = decltype(curve)::kIsLong; });
  }

  Plan& plan = storage->plan;
  plan.inputs = inputs;
  plan.outputs = network.outputs();
  plan.clamp = guard.clamp;
  plan.counters = guard.counters;
  plan.input_groups = storage->input_groups.data();
  plan.layers = storage->layers.data();
  plan.layers_end = plan.layers + storage->layers.size();
  float* const centre = storage->zeros(inputs);
  std::copy(network.centre.begin(), network.centre.end(), centre);
  plan.centre = centre;
  find_relu_layers(network, plan);
  if (plan.scratch > kMostScratch) {
    throw Error(OURO_ERROR_LIMIT, "the network needs more than 65,536 values of a row at once");
  }
  return {storage, &plan};
}

}  // namespace ouro
