#include "bundle/bundle.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <utility>

#include "bundle/container.h"
#include "bundle/encoder_tensors.h"
#include "bundle/integer_tensors.h"
#include "bundle/json.h"
#include "check/curve.h"
#include "check/rounding.h"
#include "error.h"

namespace ouro {
namespace {

void confirm_finite(const std::vector<float>& values, const std::string& what) {
  std::size_t finite = 0;  // Counting them all is quicker than stopping at the first.
  for (const float value : values) finite += std::abs(value) <= FLT_MAX;
  if (finite < values.size()) throw Error(OURO_ERROR_FORMAT, what + " holds a NaN or an infinity");
}

void read_node(Json& json, Container& container, const std::string& prefix, Layer& node) {
  set_operator(node, json.first("op").string());
  if (node.is_dense() && json.has_next("sources")) {
    json.array([&] {
      if (node.sources.size() == kMaxWidth) json.fail("a node has too many sources");
      json.expect('[');
      const std::uint64_t first = json.count();
      json.expect(',');
      const std::uint64_t count = json.count();
      json.expect(']');
      if (std::max(first, count) > kMaxValues) json.fail("a source is past the values");
      node.sources.push_back({static_cast<std::size_t>(first), static_cast<std::size_t>(count)});
    });
    if (node.sources.empty()) json.fail("a node has no source");
  }
  const std::string name = json.next("activation").string(), tensor = prefix + ".activation";
  json.expect('}');
  std::vector<float> parameters;
  if (container.has_tensor(tensor)) {
    parameters = container.take_vector<float>(tensor);
    if (parameters.empty()) json.fail(quoted(tensor) + " has the wrong length");
  }
  set_activation(node, name, parameters);
}

// How many values a node reads; or 0 unless they are in order, and among the `values` before it.
std::size_t width_of(const std::vector<Span>& sources, std::size_t values) {
  std::size_t width = 0, next = 0;
  for (const auto& [first, count] : sources) {
    if (first < next || first > values || count == 0 || count > values - first) return 0;
    next = first + count;
    width += count;
  }
  return width;
}

// `before` is the width of the node before it.
bool has_its_shape(const Layer& layer, std::size_t before, std::size_t values) {
  const std::size_t terms = layer.inputs * layer.outputs;
  if (terms == 0 || layer.bias.size() != layer.outputs) return false;
  if (layer.is_dense()) {
    return layer.inputs == (layer.follows() ? before : width_of(layer.sources, values)) &&
           layer.weight.size() == terms && layer.columns.empty();
  }
  if (layer.columns.size() != terms || !layer.sources.empty() ||
      *std::max_element(layer.columns.begin(), layer.columns.end()) >= values) {
    return false;
  }
  if (layer.op == Operator::kSparse) return layer.weight.size() == terms;
  return layer.inputs == (layer.has_gaps() ? 3 : 2) && layer.weight.empty() &&
         std::all_of(layer.bias.begin(), layer.bias.end(), [](float bias) { return bias == 0; });
}

// As Operator::kMax describes them. The nodes have their shapes.
void confirm_gaps(const Network& network) {
  const std::vector<Layer>& nodes = network.nodes;
  if (std::none_of(nodes.begin(), nodes.end(), [](const Layer& n) { return n.has_gaps(); })) return;
  const Wiring wiring(network);
  std::vector<std::size_t> readers(wiring.values());
  for (std::size_t k = 0; k < nodes.size(); ++k) {
    for (const std::size_t value : wiring.reads(k)) ++readers[value];
  }
  for (std::size_t k = 0; k < nodes.size(); ++k) {
    const Layer &node = nodes[k], &gaps = nodes[k > 0 ? k - 1 : 0];
    if (!node.has_gaps()) continue;
    const Activation curve = node.op == Operator::kMax ? Activation::kRelu : Activation::kSoftplus;
    bool fits = gaps.op == Operator::kSparse && gaps.activation == curve && gaps.inputs == 2 &&
                gaps.outputs == node.outputs;
    for (std::size_t j = 0; fits && j < node.outputs; ++j) {
      const std::uint32_t *own = &node.columns[3 * j], *pair = &gaps.columns[2 * j];
      fits = own[0] == pair[0] && own[1] == pair[1] && own[2] == wiring.first(k - 1) + j &&
             readers[own[2]] == 1 && gaps.weight[2 * j] == 1 && gaps.weight[2 * j + 1] == -1 &&
             gaps.bias[j] == 0;
    }
    if (!fits) {
      throw Error(OURO_ERROR_FORMAT,
                  "layer " + std::to_string(k) + " does not follow its own gaps");
    }
  }
}

bool fits_its_place(const Network& network, std::size_t k) {
  const Layer& layer = network.nodes[k];
  if (!network.is_binary()) return layer.activation != Activation::kSign;
  if (!layer.follows()) return false;
  if (k + 1 == network.nodes.size()) return layer.activation == Activation::kLinear;
  return k == 0 ||
         (layer.activation == Activation::kSign && is_ternary(layer) && layer.deviation.empty() &&
          std::all_of(layer.bias.begin(), layer.bias.end(), is_plain));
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

void read_floats(Container& container, const Encoder& encoder, Network& network) {
  network.centre = encoder.empty() ? container.take_vector<float>("centre")
                                   : std::vector<float>(feature_count(encoder));
  for (std::size_t k = 0; k < network.nodes.size(); ++k) {
    const std::string prefix = "layer." + std::to_string(k);
    Layer& layer = network.nodes[k];
    std::vector<std::size_t> shape(2);
    if (!layer.is_dense()) {
      layer.columns = container.take_tensor<std::uint32_t>(prefix + ".columns", shape);
    }
    if (!layer.has_weights()) {
      layer.bias.resize(std::min(shape[0], layer.columns.size()));
    } else {
      layer.weight = container.take_tensor<float>(prefix + ".weight", shape);
      layer.bias = container.take_vector<float>(prefix + ".bias");
    }
    layer.outputs = shape[0];
    layer.inputs = shape[1];
    read_deviation(container, prefix + ".deviation", layer);
  }
}

void read_network(Container& container, Bundle& bundle) {
  std::vector<Layer>& nodes = bundle.network.nodes;
  const std::string text = container.take_text("graph");
  Json json(text, "the graph", OURO_ERROR_FORMAT);
  json.array([&] {
    if (nodes.size() == kMaxNodes) throw Error(OURO_ERROR_LIMIT, "more than 1024 nodes");
    const std::string prefix = "layer." + std::to_string(nodes.size());
    read_node(json, container, prefix, nodes.emplace_back());
  });
  json.end();
  bundle.encoder = read_encoder(container);
  if (bundle.arithmetic == Arithmetic::kInt) {
    bundle.integers = read_integers(container, bundle.encoder, bundle.network);
  } else {
    read_floats(container, bundle.encoder, bundle.network);
  }
  confirm_well_formed(bundle.network);
  if (!bundle.encoder.empty() &&
      (bundle.arithmetic == Arithmetic::kReal || bundle.network.is_binary())) {
    throw Error(OURO_ERROR_FORMAT, "a binary network, or one over the reals, has no encoder");
  }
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

void confirm_domain_fits(const Bundle& bundle, const SpecSet& set, ouro_status status) {
  const bool encoded = !bundle.encoder.empty();
  for (std::size_t i = 0; i < set.inputs.size(); ++i) {
    const Input& input = set.inputs[i];
    const auto need = [&](bool condition, const char* otherwise) {
      if (!condition) throw Error(status, "the input " + quoted(input.name) + otherwise);
    };
    need(!input.integer || bundle.input_bits(i) == 0,
         " is an integer, but the network takes it with bits after the point");
    need(encoded || !input.range.missing, " may be missing, but the model has no encoder");
    need(input.categories.empty() || !(set.only_in_boxes || (bundle.integers && !encoded)),
         " has categories, which this model's guard does not know");
  }
  if (set.only_in_boxes && (bundle.integers || encoded)) {
    throw Error(status, "the domain of an integer model, or one with an encoder, must be one box");
  }
}

void set_operator(Layer& layer, std::string_view name) {
  const auto* found = std::find(std::begin(kOperatorNames), std::end(kOperatorNames), name);
  if (found == std::end(kOperatorNames)) {
    throw Error(OURO_ERROR_FORMAT, "unknown operator " + quoted(name));
  }
  layer.op = static_cast<Operator>(found - kOperatorNames);
}

void set_activation(Layer& layer, std::string_view name, const std::vector<float>& parameters) {
  const auto* found = std::find(std::begin(kActivationNames), std::end(kActivationNames), name);
  if (found == std::end(kActivationNames)) {
    throw Error(OURO_ERROR_FORMAT, "unknown activation " + quoted(name));
  }
  layer.activation = static_cast<Activation>(found - kActivationNames);
  if (parameters.size() != parameter_count(layer.activation)) {
    throw Error(OURO_ERROR_FORMAT, "the parameters of " + quoted(name) + " have the wrong length");
  }
  if (!parameters.empty()) layer.parameters.first = parameters[0];
  if (parameters.size() > 1) layer.parameters.second = parameters[1];
}

void confirm_well_formed(const Network& network) {
  if (network.nodes.empty()) throw Error(OURO_ERROR_FORMAT, "the network has no layer");
  if (network.nodes.size() > (network.is_chain() ? kMaxLayers : kMaxNodes)) {
    throw Error(OURO_ERROR_LIMIT, "more than 64 layers in a chain, or 1024 nodes in a graph");
  }
  confirm_finite(network.centre, "the centre");
  if (network.inputs() > kMaxWidth) throw Error(OURO_ERROR_LIMIT, "more than 4096 inputs");
  std::size_t width = network.inputs(), values = width;
  for (std::size_t k = 0; k < network.nodes.size(); ++k) {
    const Layer& layer = network.nodes[k];
    const std::string name = "layer " + std::to_string(k);
    const std::size_t widest = layer.is_dense() ? kMaxWidth : kMaxSparseWidth;
    if (layer.inputs > kMaxWidth || layer.outputs > widest) {
      const std::size_t limit = layer.inputs > kMaxWidth ? kMaxWidth : widest;
      throw Error(OURO_ERROR_LIMIT, name + " is more than " + std::to_string(limit) + " wide");
    }
    if (!has_its_shape(layer, width, values)) {
      throw Error(OURO_ERROR_FORMAT, "the shape of " + name + " does not fit what comes before it");
    }
    confirm_finite(layer.weight, name);
    confirm_finite(layer.bias, name);
    if (!curve_of(layer, true)->is_usable()) {
      throw Error(OURO_ERROR_FORMAT, "the activation of " + name + " has unusable parameters");
    }
    if (!fits_its_place(network, k)) {
      throw Error(OURO_ERROR_FORMAT, "the network has a sign, but " + name + " is not binary");
    }
    values += width = layer.outputs;
    if (values > kMaxValues) throw Error(OURO_ERROR_LIMIT, "more than 266,240 values");
  }
  confirm_gaps(network);
}

Bundle read_bundle(Container container) {
  container.confirm_kind("model");
  Bundle bundle;
  bundle.arithmetic = read_arithmetic(container.take_text("arithmetic"));
  read_network(container, bundle);
  bundle.spec_text = container.take_text("spec");
  bundle.specs = read_specs(bundle.spec_text, "the bundle's spec", OURO_ERROR_FORMAT);
  if (bundle.specs.samples) throw Error(OURO_ERROR_FORMAT, "only a required spec can have samples");
  bundle.digest = container.digest();
  bundle.notes = container.take_text("notes");
  bundle.certificate.methods = container.take_vector<std::uint8_t>("proof.methods");
  bundle.certificate.nodes = container.take_vector<std::int32_t>("proof.nodes");
  bundle.certificate.cuts = container.take_vector<double>("proof.cuts");
  bundle.certificate.hints = container.take_vector<float>("proof.hints");
  if (container.has_tensor("domain.nodes") && !bundle.network.is_binary()) {
    bundle.domain_tree.nodes = container.take_vector<std::int32_t>("domain.nodes");
    bundle.domain_tree.cuts = container.take_vector<double>("domain.cuts");
  }
  container.finish();
  const std::size_t inputs =
      bundle.encoder.empty() ? bundle.network.inputs() : bundle.encoder.size();
  if (bundle.specs.inputs.size() != inputs ||
      bundle.specs.outputs.size() != bundle.network.outputs()) {
    throw Error(OURO_ERROR_FORMAT, "the spec and the network differ in their inputs or outputs");
  }
  confirm_domain_fits(bundle, bundle.specs, OURO_ERROR_FORMAT);
  return bundle;
}

}  // namespace ouro
