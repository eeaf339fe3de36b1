#include "small_bundles.h"

#include <vector>

#include "bundle/bundle.h"
#include "bundle/sha256.h"

namespace {

using ouro::Certificate;

class Writer {
 public:
  void text(const std::string& key, const std::string& value) {
    texts_ += ",\"" + key + "\":\"";
    for (const char c : value)
      texts_ += c == '"' || c == '\\' ? std::string{'\\', c} : std::string{c};
    texts_ += '"';
  }

  // A matrix if `columns` is given.
  template <class Element>
  void tensor(const std::string& name, const char* type, const std::vector<Element>& values,
              std::size_t columns = 0) {
    using std::to_string;
    const std::string shape = columns == 0
                                  ? to_string(values.size())
                                  : to_string(values.size() / columns) + "," + to_string(columns);
    const std::size_t begin = data_.size();
    data_.append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(Element));
    tensors_ += ",\"" + name + R"(":{"dtype":")" + type + R"(","shape":[)" + shape +
                R"(],"data_offsets":[)" + to_string(begin) + "," + to_string(data_.size()) + "]}";
  }

  std::string finish() const {
    const std::string blank(64, '0');
    const std::string header =
        R"({"__metadata__":{"sha256":")" + blank + '"' + texts_ + "}" + tensors_ + "}";
    const std::uint64_t length = header.size();
    std::string file(reinterpret_cast<const char*>(&length), sizeof length);
    file += header + data_;
    ouro::Sha256 hash;
    hash.add(file);
    return file.replace(file.find(blank), blank.size(), hash.finish());
  }

 private:
  std::string texts_;
  std::string tensors_;
  std::string data_;
};

std::string finish(Writer& writer, const char* arithmetic, const std::string& layers,
                   const std::string& spec, std::uint8_t method) {
  const std::size_t leaves = method == Certificate::kByTree ? 1 : 0;
  writer.tensor("proof.methods", "U8", std::vector<std::uint8_t>{method});
  writer.tensor("proof.nodes", "I32", std::vector<std::int32_t>(leaves, Certificate::kLeaf));
  writer.tensor("proof.cuts", "F64", std::vector<double>());
  writer.tensor("proof.hints", "F32", std::vector<float>());
  writer.text("format", "ouroboros");
  writer.text("version", "2");
  writer.text("arithmetic", arithmetic);
  writer.text("graph", layers);
  writer.text("notes", "{}");
  writer.text("spec", spec);
  return writer.finish();
}

}  // namespace

std::string small_bundle(const ouro::Network& network, const std::string& spec,
                         std::uint8_t method) {
  Writer writer;
  std::string layers;
  writer.tensor("centre", "F32", network.centre);
  for (std::size_t k = 0; k < network.nodes.size(); ++k) {
    const ouro::Layer& layer = network.nodes[k];
    layers += k == 0 ? "[" : ",";
    layers += layer.activation == ouro::Activation::kRelu
                  ? R"({"op":"dense","activation":"relu"})"
                  : R"({"op":"dense","activation":"linear"})";
    writer.tensor("layer." + std::to_string(k) + ".weight", "F32", layer.weight, layer.inputs);
    writer.tensor("layer." + std::to_string(k) + ".bias", "F32", layer.bias);
  }
  return finish(writer, "float32", layers + "]", spec, method);
}

const char* example_spec(const char* bound) {
  static std::string text;
  text = R"({"inputs":[{"name":"x","range":[0,1],"integer":false},)"
         R"({"name":"n","range":[0,10],"integer":true}],"outputs":["\u00b5s"],)"
         R"("specs":[{"name":"floor","kind":"reachability","when":[{}],)"
         R"("then":[[{"terms":{"\u00b5s":1},"op":">=","bound":)";
  text += bound;
  text += R"(}]],"class_in":[]}]})";
  return text.c_str();
}

const char* example_bundle(const char* bound, size_t* size) {
  static std::string file;
  const ouro::Network network{{0, 0}, {{2, 1, {1, 2}, {1}, ouro::Activation::kLinear}}};
  file = small_bundle(network, example_spec(bound), Certificate::kByTree);
  *size = file.size();
  return file.data();
}

const char* example_integer_bundle(const char* bound, int x_bits, int y_bits, size_t* size) {
  using Counts = std::vector<std::int32_t>;
  using Wide = std::vector<std::int64_t>;
  static std::string file;
  Writer writer;
  writer.tensor("centre", "I64", Wide{0, 5});
  writer.tensor("input.bits", "I32", Counts{x_bits, 0});
  writer.tensor("input.shift", "I32", Counts{0, 0});
  writer.tensor("layer.0.weight", "I32", Counts{1, 32}, 2);
  writer.tensor("layer.0.bias", "I64", Wide{176});
  writer.tensor("layer.shift", "I32", Counts{2});
  writer.tensor("output.bits", "I32", Counts{y_bits});
  file = finish(writer, "int", R"([{"op":"dense","activation":"linear"}])", example_spec(bound),
                Certificate::kByTree);
  *size = file.size();
  return file.data();
}
