// The numbers of the fields are those of onnx.proto.
#include "backend/onnx/graph.h"

#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <string_view>
#include <utility>
#include <vector>

#include "check/curve.h"
#include "error.h"
#include "infer/curves.h"

namespace ouro::onnx {
namespace {

constexpr std::uint64_t kIrVersion = 8, kOpset = 17;
constexpr std::uint64_t kFloatTensor = 1, kFloatAttribute = 1, kIntAttribute = 2;

// A protocol buffer. Like the bundle reader, it expects a little-endian machine.
class Message {
 public:
  Message& number(std::uint64_t field, std::uint64_t value) {
    varint(field << 3U);
    varint(value);
    return *this;
  }
  Message& real(std::uint64_t field, float value) {
    char raw[sizeof value];
    std::memcpy(raw, &value, sizeof value);
    varint(field << 3U | 5U);
    bytes_.append(raw, sizeof raw);
    return *this;
  }
  Message& text(std::uint64_t field, std::string_view value) {
    varint(field << 3U | 2U);
    varint(value.size());
    bytes_ += value;
    return *this;
  }
  Message& nested(std::uint64_t field, const Message& value) { return text(field, value.bytes_); }

  std::string take() { return std::move(bytes_); }

 private:
  void varint(std::uint64_t value) {
    for (; value >= 0x80; value >>= 7U) bytes_ += static_cast<char>(value | 0x80U);
    bytes_ += static_cast<char>(value);
  }

  std::string bytes_;
};

// A ValueInfoProto for floats of shape [batch, width].
Message matrix(const char* name, std::size_t width) {
  Message shape, tensor, info;
  shape.nested(1, Message().text(2, "batch")).nested(1, Message().number(1, width));
  tensor.number(1, kFloatTensor).nested(2, shape);
  info.text(1, name).nested(2, Message().nested(1, tensor));
  return info;
}

// A GraphProto in which each node reads the one before it.
class Chain {
 public:
  std::string constant(const std::string& name, std::initializer_list<std::size_t> shape,
                       const float* values) {
    Message tensor;
    std::size_t bytes = sizeof(float);
    for (const std::size_t side : shape) {
      tensor.number(1, side);
      bytes *= side;
    }
    tensor.number(2, kFloatTensor).text(8, name);
    graph_.nested(5, tensor.text(9, {reinterpret_cast<const char*>(values), bytes}));
    return name;
  }

  void append(const char* kind, const std::string& name, const std::vector<std::string>& constants,
              const Message* attribute = nullptr) {
    Message node;
    node.text(1, last_);
    for (const std::string& each : constants) node.text(1, each);
    node.text(2, name).text(3, name).text(4, kind);
    if (attribute != nullptr) node.nested(5, *attribute);
    graph_.nested(1, node);
    last_ = name;
  }

  Message& graph() { return graph_; }

 private:
  Message graph_;
  std::string last_ = kInputName;
};

void append_layer(Chain& chain, const Layer& layer, const std::string& name,
                  const std::string& result) {
  computed::OnnxForm form;
  computed::with_curve(layer.activation, [&](auto curve) { form = decltype(curve)::kOnnx; });
  if (form.op == nullptr) {
    throw Error(OURO_ERROR_UNSUPPORTED,
                "it states no error bound for its " + std::string(name_of(layer.activation)) +
                    ", so the proof would not cover it: use the back end 'native' or 'cuda'");
  }
  Message transposed, attribute;
  transposed.text(1, "transB").number(3, 1).number(20, kIntAttribute);
  chain.append(
      "Gemm", *form.op == 0 ? result : name + ".sum",
      {chain.constant(name + ".weight", {layer.outputs, layer.inputs}, layer.weight.data()),
       chain.constant(name + ".bias", {layer.outputs}, layer.bias.data())},
      &transposed);
  if (form.attribute != nullptr) {
    attribute.text(1, form.attribute).real(2, layer.parameters.first).number(20, kFloatAttribute);
    chain.append(form.op, result, {}, &attribute);
  } else if (*form.op != 0) {
    const float parameters[] = {layer.parameters.first, layer.parameters.second};
    std::vector<std::string> inputs;
    for (std::size_t k = 0; k < parameter_count(layer.activation); ++k) {
      inputs.push_back(chain.constant(name + "." + std::to_string(k), {}, &parameters[k]));
    }
    chain.append(form.op, result, inputs);
  }
}

}  // namespace

std::string write_graph(const Network& network) {
  Chain chain;
  for (std::size_t k = 0; k < network.nodes.size(); ++k) {
    const std::string name = "layer" + std::to_string(k);
    append_layer(chain, network.nodes[k], name, k + 1 == network.nodes.size() ? kOutputName : name);
  }
  Message& graph = chain.graph().text(2, "network");
  graph.nested(11, matrix(kInputName, network.inputs()));
  graph.nested(12, matrix(kOutputName, network.outputs()));
  Message model;
  model.number(1, kIrVersion).text(2, "ouroboros").nested(7, graph);
  return model.nested(8, Message().text(1, "").number(2, kOpset)).take();
}

}  // namespace ouro::onnx
