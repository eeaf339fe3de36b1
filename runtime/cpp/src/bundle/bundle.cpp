#include "bundle/bundle.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "bundle/container.h"
#include "bundle/integer_tensors.h"
#include "bundle/json.h"
#include "error.h"

namespace ouro {
namespace {

void confirm_finite(const std::vector<float>& values, const std::string& what) {
  for (const float value : values) {
    if (!std::isfinite(value)) throw Error(OURO_ERROR_FORMAT, what + " holds a NaN or an infinity");
  }
}

void read_activation(Json& json, Container& container, const std::string& tensor, Layer& layer) {
  const std::string name = json.first("activation").string();
  json.expect('}');
  const auto parameters = [&](std::size_t count) {
    std::vector<float> values = container.take_vector<float>(tensor);
    if (values.size() != count) json.fail(quoted(tensor) + " has the wrong length");
    return values;
  };
  if (name == "relu") {
    layer.activation = Activation::kRelu;
  } else if (name == "leaky-relu") {
    layer.activation = Activation::kLeakyRelu;
    layer.parameters.leak = parameters(1)[0];
  } else if (name == "clip") {
    const std::vector<float> ends = parameters(2);
    layer.activation = Activation::kClip;
    layer.parameters = {0, ends[0], ends[1]};
  } else if (name == "sigmoid") {
    layer.activation = Activation::kSigmoid;
  } else if (name == "tanh") {
    layer.activation = Activation::kTanh;
  } else if (name == "sign") {
    layer.activation = Activation::kSign;
    layer.at_zero = parameters(1)[0];
  } else if (name != "linear") {
    json.fail("unknown activation " + quoted(name));
  }
}

bool plain(float value) { return value == 0 || std::isnormal(value); }

bool fits_its_place(const Network& network, std::size_t k) {
  const Layer& layer = network.layers[k];
  if (!network.is_binary()) return layer.activation != Activation::kSign;
  if (k + 1 == network.layers.size()) return layer.activation == Activation::kLinear;
  return k == 0 ||
         (layer.activation == Activation::kSign && is_ternary(layer) && layer.deviation.empty() &&
          std::all_of(layer.bias.begin(), layer.bias.end(), plain));
}

bool has_usable_parameters(const Layer& layer) {
  const auto [leak, low, high] = layer.parameters;
  if (layer.activation == Activation::kSign)
    return layer.at_zero == 0 || std::abs(layer.at_zero) == 1;
  if (layer.activation == Activation::kLeakyRelu) return kMinLeak <= leak && leak <= 1;
  return layer.activation != Activation::kClip || (plain(low) && plain(high) && low < high);
}

void read_deviation(Container& container, const std::string& name, Layer& layer) {
  if (!container.has_tensor(name)) return;
  std::vector<std::size_t> shape(2);
  const std::vector<float> pairs = container.take_tensor<float>(name, shape);
  const auto usable = [](float value) { return value >= 0 && std::isfinite(value); };
  if (shape[0] != layer.outputs || shape[1] != 2 ||
      !std::all_of(pairs.begin(), pairs.end(), usable)) {
    throw Error(OURO_ERROR_FORMAT, quoted(name) + " must hold two numbers from 0 for each neuron");
  }
  for (std::size_t j = 0; j < pairs.size(); j += 2) {
    layer.deviation.push_back({pairs[j], pairs[j + 1]});
  }
}

void read_floats(Container& container, Network& network) {
  network.centre = container.take_vector<float>("centre");
  for (std::size_t k = 0; k < network.layers.size(); ++k) {
    const std::string prefix = "layer." + std::to_string(k);
    Layer& layer = network.layers[k];
    std::vector<std::size_t> shape(2);
    layer.weight = container.take_tensor<float>(prefix + ".weight", shape);
    layer.outputs = shape[0];
    layer.inputs = shape[1];
    layer.bias = container.take_vector<float>(prefix + ".bias");
    read_deviation(container, prefix + ".deviation", layer);
  }
}

void read_network(Container& container, Bundle& bundle) {
  std::vector<Layer>& layers = bundle.network.layers;
  const std::string text = container.take_text("layers");
  Json json(text, "the list of layers", OURO_ERROR_FORMAT);
  json.array([&] {
    if (layers.size() == kMaxLayers) throw Error(OURO_ERROR_LIMIT, "more than 64 layers");
    const std::string tensor = "layer." + std::to_string(layers.size()) + ".activation";
    read_activation(json, container, tensor, layers.emplace_back());
  });
  json.end();
  if (bundle.arithmetic == Arithmetic::kInt) {
    bundle.integers = read_integers(container, bundle.network);
  } else {
    read_floats(container, bundle.network);
  }
  confirm_well_formed(bundle.network);
}

Arithmetic read_arithmetic(const std::string& name) {
  for (const Arithmetic each : {Arithmetic::kFloat32, Arithmetic::kInt, Arithmetic::kReal}) {
    if (name == name_of(each)) return each;
  }
  throw Error(OURO_ERROR_FORMAT, "unknown arithmetic " + quoted(name));
}

}  // namespace

const char* name_of(Arithmetic arithmetic) {
  if (arithmetic == Arithmetic::kInt) return "int";
  return arithmetic == Arithmetic::kReal ? "real" : "float32";
}

// The evaluator's guard knows only ranges of fixed-point numbers.
void confirm_integer_domain(const Integers& integers, const SpecSet& set, ouro_status status) {
  if (set.only_in_boxes) throw Error(status, "the domain of an integer model must be one box");
  for (std::size_t i = 0; i < set.inputs.size(); ++i) {
    if (set.inputs[i].integer && integers.inputs[i].bits != 0) {
      throw Error(status, "the input " + quoted(set.inputs[i].name) +
                              " is an integer, but the network takes it with bits after the point");
    }
  }
}

void confirm_well_formed(const Network& network) {
  if (network.layers.empty()) throw Error(OURO_ERROR_FORMAT, "the network has no layer");
  if (network.layers.size() > kMaxLayers) throw Error(OURO_ERROR_LIMIT, "more than 64 layers");
  confirm_finite(network.centre, "the centre");
  std::size_t width = network.inputs();
  for (std::size_t k = 0; k < network.layers.size(); ++k) {
    const Layer& layer = network.layers[k];
    const std::string name = "layer " + std::to_string(k);
    if (layer.inputs > kMaxWidth || layer.outputs > kMaxWidth) {
      throw Error(OURO_ERROR_LIMIT, name + " is more than 4096 wide");
    }
    if (layer.inputs != width || layer.weight.empty() || layer.bias.size() != layer.outputs ||
        layer.weight.size() != layer.inputs * layer.outputs) {
      throw Error(OURO_ERROR_FORMAT, "the shape of " + name + " does not fit what comes before it");
    }
    confirm_finite(layer.weight, name);
    confirm_finite(layer.bias, name);
    if (!has_usable_parameters(layer)) {
      throw Error(OURO_ERROR_FORMAT, "the activation of " + name + " has unusable parameters");
    }
    if (!fits_its_place(network, k)) {
      throw Error(OURO_ERROR_FORMAT, "the network has a sign, but " + name + " is not binary");
    }
    width = layer.outputs;
  }
}

Bundle read_bundle(std::string_view file) {
  Container container(file);
  container.confirm_kind("model");
  Bundle bundle;
  bundle.arithmetic = read_arithmetic(container.take_text("arithmetic"));
  read_network(container, bundle);
  bundle.spec_text = container.take_text("spec");
  bundle.specs = read_specs(bundle.spec_text, "the bundle's spec", OURO_ERROR_FORMAT);
  bundle.notes = container.take_text("notes");
  bundle.certificate.methods = container.take_vector<std::uint8_t>("proof.methods");
  bundle.certificate.nodes = container.take_vector<std::int32_t>("proof.nodes");
  bundle.certificate.cuts = container.take_vector<double>("proof.cuts");
  bundle.certificate.hints = container.take_vector<float>("proof.hints");
  container.finish();
  if (bundle.specs.inputs.size() != bundle.network.inputs() ||
      bundle.specs.outputs.size() != bundle.network.outputs()) {
    throw Error(OURO_ERROR_FORMAT, "the spec and the network differ in their inputs or outputs");
  }
  if (bundle.integers) confirm_integer_domain(*bundle.integers, bundle.specs, OURO_ERROR_FORMAT);
  return bundle;
}

}  // namespace ouro
