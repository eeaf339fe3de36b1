// The numbers of the fields are those of onnx.proto.
#include "backend/onnx/graph.h"

#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "check/curve.h"
#include "error.h"
#include "infer/curves.h"

namespace ouro::onnx {
namespace {

constexpr std::uint64_t kIrVersion = 8, kOpset = 17;
constexpr std::uint64_t kFloatTensor = 1, kInt64Tensor = 7, kFloatAttribute = 1, kIntAttribute = 2;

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

Message whole_attribute(const char* name, std::uint64_t value) {
  Message attribute;
  attribute.text(1, name).number(3, value).number(20, kIntAttribute);
  return attribute;
}

// A GraphProto, whose tensors have one row for each of the batch.
class Graph {
 public:
  explicit Graph(const Network& network) : wiring_(network) {}

  template <class Element>
  std::string constant(const std::string& name, std::initializer_list<std::size_t> shape,
                       const Element* values) {
    Message tensor;
    std::size_t bytes = sizeof(Element);
    for (const std::size_t side : shape) {
      tensor.number(1, side);
      bytes *= side;
    }
    tensor.number(2, std::is_integral_v<Element> ? kInt64Tensor : kFloatTensor).text(8, name);
    graph_.nested(5, tensor.text(9, {reinterpret_cast<const char*>(values), bytes}));
    return name;
  }

  std::string add(const char* kind, const std::string& name, const std::vector<std::string>& inputs,
                  const std::optional<Message>& attribute = {}) {
    Message node;
    for (const std::string& each : inputs) node.text(1, each);
    node.text(2, name).text(3, name).text(4, kind);
    if (attribute) node.nested(5, *attribute);
    graph_.nested(1, node);
    return name;
  }

  static std::string tensor_of(std::size_t origin) {
    return origin == 0 ? kInputName : "layer" + std::to_string(origin - 1);
  }

  // Of the values that node k reads, every `step`th from `first`, in this shape.
  std::string gather(const std::string& name, std::size_t k, std::size_t first, std::size_t step,
                     std::initializer_list<std::size_t> shape) {
    const std::vector<std::size_t>& reads = wiring_.reads(k);
    std::vector<bool> is_read(k + 1);
    for (std::size_t n = first; n < reads.size(); n += step)
      is_read[wiring_.origin(reads[n])] = true;
    std::vector<std::string> parts;
    std::vector<std::size_t> left_out(k + 1);  // How many values before each origin are.
    for (std::size_t origin = 0, skipped = 0; origin <= k; ++origin) {
      left_out[origin] = skipped;
      if (is_read[origin]) {
        parts.push_back(tensor_of(origin));
      } else {
        skipped += wiring_.first(origin) - (origin > 0 ? wiring_.first(origin - 1) : 0);
      }
    }
    std::vector<std::int64_t> picks;
    for (std::size_t n = first; n < reads.size(); n += step) {
      picks.push_back(static_cast<std::int64_t>(reads[n] - left_out[wiring_.origin(reads[n])]));
    }
    const Message axis = whole_attribute("axis", 1);
    const std::string all =
        parts.size() == 1 ? parts[0] : add("Concat", name + ".all", parts, axis);
    return add("Gather", name, {all, constant(name + ".picks", shape, picks.data())}, axis);
  }

  Message& message() { return graph_; }

 private:
  Wiring wiring_;
  Message graph_;
};

void append_sums(Graph& graph, const Layer& layer, std::size_t k, const std::string& result) {
  const std::string name = Graph::tensor_of(k + 1);
  const std::size_t outputs = layer.outputs, inputs = layer.inputs;
  if (!layer.has_weights()) {  // The softplus before a logarithm of a sum has been refused.
    graph.add(layer.op == Operator::kProduct ? "Mul" : "Max", result,
              {graph.gather(name + ".left", k, 0, inputs, {outputs}),
               graph.gather(name + ".right", k, 1, inputs, {outputs})});
    return;
  }
  const std::string weight =
      graph.constant(name + ".weight", {outputs, inputs}, layer.weight.data());
  const std::string bias = graph.constant(name + ".bias", {outputs}, layer.bias.data());
  if (layer.is_dense()) {
    const std::string read =
        layer.follows() ? Graph::tensor_of(k) : graph.gather(name + ".read", k, 0, 1, {inputs});
    graph.add("Gemm", result, {read, weight, bias}, whole_attribute("transB", 1));
    return;
  }
  const std::int64_t last_axis = 2;
  const std::string read = graph.gather(name + ".read", k, 0, 1, {outputs, inputs});
  const std::string terms = graph.add("Mul", name + ".terms", {read, weight});
  const std::string total = graph.add("ReduceSum", name + ".total",
                                      {terms, graph.constant(name + ".axes", {1}, &last_axis)},
                                      whole_attribute("keepdims", 0));
  graph.add("Add", result, {total, bias});
}

void append_layer(Graph& graph, const Layer& layer, std::size_t k, const std::string& result) {
  computed::OnnxForm form;
  computed::with_curve(layer.activation, [&](auto curve) { form = decltype(curve)::kOnnx; });
  if (form.op == nullptr) {
    throw Error(
        OURO_ERROR_UNSUPPORTED,
        "it states no error bound for its " + std::string(name_of(layer.activation)) +
            ", so the proof would not cover it: use the back end 'native', or 'cuda' for a chain");
  }
  const std::string name = Graph::tensor_of(k + 1);
  std::vector<std::string> inputs{*form.op == 0 ? result : name + ".sum"};
  append_sums(graph, layer, k, inputs[0]);
  if (form.attribute != nullptr) {
    Message attribute;
    attribute.text(1, form.attribute).real(2, layer.parameters.first).number(20, kFloatAttribute);
    graph.add(form.op, result, inputs, attribute);
  } else if (*form.op != 0) {
    const float parameters[] = {layer.parameters.first, layer.parameters.second};
    for (std::size_t n = 0; n < parameter_count(layer.activation); ++n) {
      inputs.push_back(graph.constant(name + "." + std::to_string(n), {}, &parameters[n]));
    }
    graph.add(form.op, result, inputs);
  }
}

}  // namespace

std::string write_graph(const Network& network) {
  Graph nodes(network);
  for (std::size_t k = 0; k < network.nodes.size(); ++k) {
    const bool is_last = k + 1 == network.nodes.size();
    append_layer(nodes, network.nodes[k], k, is_last ? kOutputName : Graph::tensor_of(k + 1));
  }
  Message& graph = nodes.message().text(2, "network");
  graph.nested(11, matrix(kInputName, network.inputs()));
  graph.nested(12, matrix(kOutputName, network.outputs()));
  Message model;
  model.number(1, kIrVersion).text(2, "ouroboros").nested(7, graph);
  return model.nested(8, Message().text(1, "").number(2, kOpset)).take();
}

}  // namespace ouro::onnx
