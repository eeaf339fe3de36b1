// Integer layers, on vectors and on general registers, against plain sums.
#include <algorithm>
#include <cstdlib>
#include <string>
#include <vector>

#include "infer_reference.h"
#include "integer/pack.h"
#include "ouroboros_int.h"

namespace {

using namespace infer_reference;
using std::int64_t;
using Layers = std::vector<ouro::IntegerLayer>;
using Wholes = std::vector<int64_t>;

// Below 2^bits in size, and often 0 or at an end.
int64_t draw(Random& random, int bits) {
  const int64_t limit = int64_t{1} << bits;
  const auto any = static_cast<int64_t>(random.below(1U << 31U) << 31U | random.below(1U << 31U));
  const int64_t ends[] = {0, -limit, limit - 1};
  const size_t choice = random.below(12);
  return choice < 3 ? ends[choice] : any % (2 * limit) - limit;
}

Wholes by_plain_sums(const Layers& layers, const Network& view, Wholes h) {
  for (size_t k = 0; k < layers.size(); ++k) {
    Wholes next = layers[k].bias;
    for (size_t j = 0; j < next.size(); ++j) {
      for (size_t i = 0; i < h.size(); ++i) next[j] += layers[k].weight[j * h.size() + i] * h[i];
      next[j] >>= layers[k].shift;
      if (view.nodes[k].activation == Activation::kRelu) next[j] = std::max(next[j], int64_t{0});
    }
    h = next;
  }
  return h;
}

Wholes by_the_header(const Layers& layers, const Network& view, const Wholes& row) {
  const auto count = [](size_t size) { return static_cast<std::uint32_t>(size); };
  std::vector<std::vector<std::int32_t>> transposed(layers.size());
  std::vector<ouro_int_layer> own;
  size_t widest = row.size();
  for (size_t k = 0; k < layers.size(); ++k) {
    const ouro::Layer& node = view.nodes[k];
    for (size_t at = 0; at < layers[k].weight.size(); ++at) {
      transposed[k].push_back(
          layers[k].weight[at % node.outputs * node.inputs + at / node.outputs]);
    }
    own.push_back({count(node.outputs), static_cast<std::uint32_t>(layers[k].shift),
                   node.activation == Activation::kRelu, transposed[k].data(),
                   layers[k].bias.data()});
    widest = std::max(widest, node.outputs);
  }
  const std::vector<ouro_int_input> inputs(row.size(), {-INT64_MAX, INT64_MAX, 0, 0});
  const ouro_int_network network{count(row.size()),
                                 count(own.size()),
                                 count(widest),
                                 0,
                                 inputs.data(),
                                 own.data(),
                                 nullptr,
                                 0,
                                 nullptr};
  std::vector<ouro_int_term> scratch(OURO_INT_SCRATCH(widest));
  Wholes outputs(view.outputs());
  expect(ouro_int_run(&network, row.data(), outputs.data(), scratch.data()) == 1, "its status");
  return outputs;
}

// Weights have `weight_bits`, and values `value_bits`. No sum can overflow.
void test_shape(const Shape& shape, int weight_bits, int value_bits, Random& random) {
  const Network view = make_network(shape, random);
  Layers layers;
  for (const ouro::Layer& node : view.nodes) {
    ouro::IntegerLayer& layer = layers.emplace_back();
    layer.shift = weight_bits;
    while (size_t{1} << (layer.shift - weight_bits) <= node.inputs) ++layer.shift;
    for (size_t at = 0; at < node.weight.size(); ++at) {
      layer.weight.push_back(static_cast<std::int32_t>(draw(random, weight_bits)));
    }
    for (size_t j = 0; j < node.outputs; ++j) {
      layer.bias.push_back(draw(random, weight_bits + value_bits));
    }
  }
  Wholes row(shape[0]);
  for (int64_t& x : row) x = draw(random, value_bits);
  const Wholes wanted = by_plain_sums(layers, view, row);
  const std::string bits = " with values of " + std::to_string(value_bits) + " bits";
  expect(by_the_header(layers, view, row) == wanted, describe("the header", view) + bits);

  const ouro::PackedIntegers packed(layers, view);
  const size_t room = (*std::max_element(shape.begin(), shape.end()) - 1) / ouro::kIntegerGroup + 1;
  for (const std::string& name : ouro::available_kernels()) {
    ouro::IntegerKernel* const kernel = ouro::integer_kernel(name.c_str());
    expect((kernel != nullptr) == (name.rfind("avx", 0) == 0), name + " has vectors or not");
    if (kernel == nullptr) continue;
    std::vector<ouro::ValueGroup> values(room, {{-1, -1}}), spare = values;
    auto* const first = reinterpret_cast<int64_t*>(values.data());
    std::copy(row.begin(), row.end(), first);
    const int64_t* got = kernel(packed.plan(), first, reinterpret_cast<int64_t*>(spare.data()));
    expect(std::equal(wanted.begin(), wanted.end(), got), describe(name, view) + bits);
  }
}

}  // namespace

int main() {
  Random random{1};
  // Values on each side of 32 bits, where the kernels begin to take them in two parts.
  for (const int value_bits : {3, 20, 31, 32, 36, 48}) {
    const int weight_bits = std::min(31, 51 - value_bits);
    for (size_t width = 1; width <= 70; width += 1 + random.below(3)) {
      test_shape({width, 71 - width}, weight_bits, value_bits, random);
      test_shape({3, width, 2 * width, 1 + width % 3}, weight_bits, value_bits, random);
    }
    test_shape({ouro::kMaxIntegerWidth, 5, ouro::kMaxIntegerWidth, 17}, weight_bits, value_bits,
               random);
  }
  std::printf("%d failures\n", failures);
  return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
