// Curves and graphs: every kernel that this CPU has gives the bits of the reference.
#include <cstdio>
#include <cstdlib>

#include "flush_modes.h"
#include "infer_reference.h"

namespace {

using namespace infer_reference;

struct Choice {
  Activation activation;
  ouro::Parameters parameters;
};

// A clip that leaves out 0 also puts other values than 0 in the padding lanes.
constexpr Choice kChoices[] = {
    {Activation::kLeakyRelu, {0.01F}}, {Activation::kLeakyRelu, {0x1p-20F}},
    {Activation::kLeakyRelu, {1}},     {Activation::kClip, {-0.5F, 0.75F}},
    {Activation::kClip, {0, 6}},       {Activation::kClip, {0.25F, 1}},
    {Activation::kClip, {-1, -0.25F}}, {Activation::kClip, {-1, 0}},
    {Activation::kSigmoid, {}},        {Activation::kTanh, {}},
};

void apply(const Choice& choice, ouro::Layer& layer) {
  layer.activation = choice.activation;
  layer.parameters = choice.parameters;
}

Network network_with(const Choice& choice, const Shape& shape, Random& random) {
  Network network = make_network(shape, random);
  for (ouro::Layer& layer : network.nodes) apply(choice, layer);
  return network;
}

void test_widths(const Choice& choice) {
  Random random{1};
  for (size_t width = 1; width <= 70; ++width) {
    expect_reference(network_with(choice, {3, width, 71 - width, 1 + width % 6}, random),
                     random.floats(66, 2), "widths");
  }
  expect_reference(network_with(choice, {3, 300, 300, 2}, random), random.floats(66, 2), "wide");
}

// Among ReLU layers, after which a kernel skips zeros.
void test_mixtures() {
  Random random{2};
  for (int trial = 0; trial < 100; ++trial) {
    Shape shape(3 + random.below(4));
    for (size_t& width : shape) width = 1 + random.below(random.below(3) == 0 ? 4 : 100);
    Network network = make_network(shape, random);
    for (ouro::Layer& layer : network.nodes) {
      if (random.below(2) == 0) apply(kChoices[random.below(std::size(kChoices))], layer);
    }
    expect_reference(network, random.floats(22 * shape[0], 2), "mixtures");
  }
}

// Each node reads some stretches of the values before it, which may start and end anywhere.
void test_graphs() {
  Random random{4};
  for (int trial = 0; trial < 200; ++trial) {
    const size_t unit = trial % 3 == 0 ? 16 : 1, most = trial % 3 == 0 ? 3 : 40;
    Network network = make_network({unit * (1 + random.below(most)), 1 + random.below(40)}, random);
    size_t values = network.inputs() + network.outputs();
    for (size_t left = 1 + random.below(6); left > 0; --left) {
      std::vector<ouro::Span> sources;
      size_t width = 0;
      for (size_t at = random.below(values) / unit * unit; at < values && random.below(8) > 0;) {
        sources.push_back({at, std::min(unit * (1 + random.below(most)), values - at)});
        width += sources.back().count;
        at += sources.back().count + unit * random.below(most);
      }
      const Shape shape{sources.empty() ? network.outputs() : width, 1 + random.below(48)};
      ouro::Layer& node = network.nodes.emplace_back(make_network(shape, random).nodes[0]);
      apply(kChoices[random.below(std::size(kChoices))], node);
      node.sources = sources;
      values += node.outputs;
    }
    expect_reference(network, random.floats(15 * network.inputs(), 2), "graphs");
  }
  // More values at once than any chain has.
  Network wide = make_network({ouro::kMaxWidth, 2, ouro::kMaxWidth, 7}, random);
  wide.nodes[2].sources = {{5, ouro::kMaxWidth - 9}, {ouro::kMaxWidth + 2, 9}};
  expect_reference(wide, random.floats(3 * wide.inputs(), 2), "a wide graph");
}

// Each sum is the input itself.
void test_at_the_bends(const Choice& choice) {
  Floats rows{-0.0F, 1e-40F, -1e-40F, -1e-37F, 3e38F, -3e38F};
  for (const float bend : {0.0F, choice.parameters.first, choice.parameters.second}) {
    rows.insert(rows.end(), {std::nextafter(bend, -9.0F), bend, std::nextafter(bend, 9.0F)});
  }
  for (const size_t outputs : Shape{1, 20}) {
    const Network network{
        {0},
        {{1, outputs, Floats(outputs, 1), Floats(outputs), choice.activation, choice.parameters}}};
    for (const unsigned flush : kFlushModes) {
      const FloatMode mode(FE_TONEAREST, flush);
      expect_reference(network, rows, "bends, with flush mode " + std::to_string(flush));
    }
  }
}

void test_overflow(const Choice& choice) {
  Random random{3};
  for (const Shape& shape : {Shape{3, 5, 1}, Shape{3, 50, 7, 2}, Shape{3, 2, 50, 20}}) {
    Floats rows = random.floats(66, 3e38F);
    rows[4] = rows[30] = kInfinity;
    rows[31] = -kInfinity;
    expect_reference(network_with(choice, shape, random), rows, "overflow");
  }
}

}  // namespace

int main() {
  for (const Choice& choice : kChoices) {
    test_widths(choice);
    test_at_the_bends(choice);
    test_overflow(choice);
  }
  test_mixtures();
  test_graphs();
  for (const std::string& kernel : ouro::available_kernels()) std::printf("%s ", kernel.c_str());
  std::printf("kernels: %d failures\n", failures);
  return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
