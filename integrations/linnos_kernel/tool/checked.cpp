#include "checked.h"

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <memory>
#include <sstream>

#include "ouroboros.hpp"
#include "wire.h"

namespace linnos {
namespace {

[[noreturn]] void reject(const std::string& why) {
  throw ouroboros::Error(OURO_ERROR_REQUIREMENT, why.c_str());
}

// Whatever was required, the module feeds these features, as whole numbers.
const ouro_int_network& network_of(const ouro_model* model) {
  const ouro_int_network* network = ouro_int_network_of(model);
  if (network == nullptr) reject("the kernel needs a model in integer arithmetic");
  if (network->tables != nullptr)
    reject("the kernel needs a model that was trained with plain = true");
  if (network->assumption_count != 0) reject("the kernel needs a domain with no assumptions");
  std::string names;
  for (std::size_t k = 0; k < ouro_input_count(model); ++k) {
    names += (k == 0 ? "" : ",") + std::string(ouro_input_name(model, k));
    if (ouro_input_bits(model, k) != 0) reject("every input must be an integer");
  }
  if (names != LINNOS_NAMES || network->input_count != LINNOS_FEATURES) {
    reject("the inputs must be " LINNOS_NAMES);
  }
  return *network;
}

// Over the model's own domain, into which the module clamps.
void confirm_monotone(const std::string& bundle, const ouro_model* model) {
  std::string text = R"({"inputs":[)";
  for (std::size_t k = 0; k < LINNOS_FEATURES; ++k) {
    const ouro_int_input& input = ouro_int_network_of(model)->inputs[k];
    text += std::string(k == 0 ? "" : ",") + R"({"name":")" + ouro_input_name(model, k) +
            R"(","range":[)" + std::to_string(input.low) + "," + std::to_string(input.high) +
            R"(],"integer":true})";
  }
  text += R"(],"outputs":["slow"],"specs":[{"name":"more load never turns slow into fast",)"
          R"("kind":"monotonicity","when":[{}],"output":"slow",)"
          R"("increasing":["queue","latency_1"],"decreasing":[],"tolerance":0}]})";
  ouroboros::Options options;
  options.require = text.c_str();
  ouroboros::Model::load_memory(bundle, options);
}

std::vector<std::int64_t> numbers_of(const ouro_int_network& network) {
  std::vector<std::int64_t> numbers{LINNOS_WIRE, network.layer_count};
  for (std::uint32_t k = 0; k < network.input_count; ++k) {
    const ouro_int_input& input = network.inputs[k];
    numbers.insert(numbers.end(), {input.low, input.high, input.centre, input.shift});
  }
  std::size_t inputs = network.input_count;
  for (std::uint32_t k = 0; k < network.layer_count; ++k) {
    const ouro_int_layer& layer = network.layers[k];
    numbers.insert(numbers.end(), {layer.outputs, layer.shift, layer.relu});
    numbers.insert(numbers.end(), layer.bias, layer.bias + layer.outputs);
    numbers.insert(numbers.end(), layer.weight, layer.weight + inputs * layer.outputs);
    inputs = layer.outputs;
  }
  return numbers;
}

double stated_threshold(const ouro_model* model) {
  constexpr std::string_view kKey = R"("threshold":)";
  const char* at = std::strstr(ouro_notes(model), kKey.data());
  return at == nullptr ? 0 : std::strtod(at + kKey.size(), nullptr);
}

}  // namespace

std::string read_file(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::ostringstream content;
  if (!(content << file.rdbuf())) {
    throw ouroboros::Error(OURO_ERROR_IO, ("cannot read " + path + ", or it is empty").c_str());
  }
  return content.str();
}

Checked check(const std::string& bundle, const ouro_options& options) {
  const auto model = ouroboros::Model::load_memory(bundle, options);
  Checked checked{model.digest(), 0, numbers_of(network_of(model.get()))};
  if (options.require != kRequiredSpecs) confirm_monotone(bundle, model.get());
  const double stated = stated_threshold(model.get());
  if (stated >= 1 && stated <= UINT32_MAX) checked.threshold = static_cast<std::uint32_t>(stated);
  if (const char* fault =
          linnos_unpack(checked.numbers.data(), static_cast<std::uint32_t>(checked.numbers.size()),
                        std::make_unique<linnos_network>().get())) {
    reject(fault);
  }
  return checked;
}

}  // namespace linnos
