#include "bundle/integer_tensors.h"

#include <cmath>
#include <string>

#include "bundle/encoder_tensors.h"
#include "check/rounding.h"
#include "error.h"

namespace ouro {
namespace {

[[noreturn]] void malformed(const std::string& reason) { throw Error(OURO_ERROR_FORMAT, reason); }

std::vector<std::int32_t> take_counts(Container& container, const std::string& name,
                                      std::size_t size, int least, int most) {
  std::vector<std::int32_t> counts = container.take_vector<std::int32_t>(name);
  if (counts.size() != size) malformed("'" + name + "' has the wrong length");
  for (const std::int32_t count : counts) {
    if (count < least || count > most) malformed("'" + name + "' holds a number out of range");
  }
  return counts;
}

template <class Whole>
std::vector<float> scaled(const std::vector<Whole>& numbers, double unit, const std::string& what) {
  std::vector<float> values;
  values.reserve(numbers.size());
  for (const std::int64_t number : numbers) {
    const double exact = static_cast<double>(number) * unit;
    if (!(std::abs(static_cast<double>(number)) < 0x1p62 && std::abs(exact) < 0x1p127) ||
        static_cast<std::int64_t>(to_float32(exact) / unit) != number) {
      malformed(what + " holds a number that is out of range, or has over 24 significant bits");
    }
    values.push_back(to_float32(exact));
  }
  return values;
}

// Features are whole numbers already, and go in as they are.
std::vector<IntegerInput> read_inputs(Container& container, Encoder& encoder) {
  if (!encoder.empty()) {
    use_fixed_point(encoder, take_counts(container, "input.bits", encoder.size(), 0, kMaxBits));
    return std::vector<IntegerInput>(feature_count(encoder));
  }
  const auto centre = container.take_vector<std::int64_t>("centre");
  const auto bits = take_counts(container, "input.bits", centre.size(), 0, kMaxBits);
  const auto shifts = take_counts(container, "input.shift", centre.size(), 0, kMaxShift);
  std::vector<IntegerInput> inputs;
  for (std::size_t i = 0; i < centre.size(); ++i) {
    if (std::abs(static_cast<double>(centre[i])) > kMaxFixedInput)
      malformed("the centre is too large");
    inputs.push_back({bits[i], shifts[i], centre[i]});
  }
  return inputs;
}

}  // namespace

Integers read_integers(Container& container, Encoder& encoder, Network& view) {
  if (!view.is_chain()) malformed("an integer network must be a chain of layers");
  Integers integers;
  integers.inputs = read_inputs(container, encoder);
  if (integers.inputs.size() > kMaxIntegerWidth) {
    throw Error(OURO_ERROR_LIMIT, "more than 1024 inputs");
  }
  view.centre.assign(integers.inputs.size(), 0);
  integers.output_bits = take_counts(container, "output.bits", 1, -kMaxBits, kMaxBits)[0];

  const auto shifts = take_counts(container, "layer.shift", view.nodes.size(), 0, kMaxShift);
  integers.layers.resize(shifts.size());
  for (std::size_t k = 0; k < shifts.size(); ++k) {
    const std::string prefix = "layer." + std::to_string(k), name = "layer " + std::to_string(k);
    Layer& layer = view.nodes[k];
    if (layer.activation != Activation::kRelu && layer.activation != Activation::kLinear) {
      malformed("the activation of " + name + " has no integer form");
    }
    std::vector<std::size_t> shape(2);
    IntegerLayer& whole = integers.layers[k];
    whole = {container.take_tensor<std::int32_t>(prefix + ".weight", shape),
             container.take_vector<std::int64_t>(prefix + ".bias"), shifts[k]};
    if (shape[0] > kMaxIntegerWidth)
      throw Error(OURO_ERROR_LIMIT, name + " is more than 1024 wide");
    layer.outputs = shape[0];
    layer.inputs = shape[1];
    layer.weight = scaled(whole.weight, integers.unit(k), name);
    layer.bias = scaled(whole.bias, integers.unit(k), name);
  }
  return integers;
}

}  // namespace ouro
