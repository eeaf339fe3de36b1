#include "backend/cuda/layout.h"

#include <algorithm>
#include <cstdint>

#include "backend/admission.h"
#include "error.h"
#include "infer/plan.h"

namespace ouro::cuda {
namespace {

static_assert(kMaxNarrowOutputs == ouro::kMaxNarrowOutputs && kChains == kLanes,
              "the order of operations must be the native one");

constexpr std::size_t kMaxSharedBytes = std::size_t{48} << 10U;  // What every GPU gives a block.
constexpr unsigned kWarp = 32;
static_assert(2 * kMaxWidth * sizeof(float) <= kMaxSharedBytes, "one row must always fit");

// kMaxWidth and kMaxLayers keep every count far below 2^32.
std::uint32_t count(std::size_t size) { return static_cast<std::uint32_t>(size); }

unsigned rounded_up(unsigned size, unsigned step) { return (size + step - 1) / step * step; }

LayerRule append_layer(const Layer& layer, std::vector<Quad>& parameters) {
  const bool narrow = layer.outputs <= kMaxNarrowOutputs;
  const std::size_t line = narrow ? 1 : rounded_up(count(layer.outputs), kRegisterWidth) / 4;
  const std::size_t first = parameters.size();
  parameters.resize(first + (1 + layer.inputs) * line);
  for (std::size_t j = 0; j < layer.outputs; ++j) {
    parameters[first + j / 4].at[j % 4] = layer.bias[j];
    for (std::size_t i = 0; i < layer.inputs; ++i) {
      parameters[first + (i + 1) * line + j / 4].at[j % 4] = layer.weight[j * layer.inputs + i];
    }
  }
  return {count(layer.inputs), count(layer.outputs), count(first),
          count(line),         layer.activation,     layer.parameters};
}

void choose_kernel(Layout& layout) {
  unsigned widest = 1, buffers[2] = {layout.job.inputs, 0};
  for (std::size_t k = 0; k < layout.layers.size(); ++k) {
    widest = std::max(widest, layout.layers[k].outputs);
    buffers[(k + 1) % 2] = std::max(buffers[(k + 1) % 2], layout.layers[k].outputs);
  }
  layout.job.first_buffer = buffers[0];

  const std::size_t parameter_bytes = layout.parameters.size() * sizeof(Quad);
  if (widest <= kRegisterWidth && layout.layers[0].outputs > kMaxNarrowOutputs &&
      parameter_bytes <= kMaxSharedBytes) {
    layout.kernel = "ouro_registers";
    layout.threads = kRegisterThreads;
    layout.shared_bytes = count(parameter_bytes);
    layout.block_rows = kRegisterThreads * kRowsPerThread;
    return;
  }
  const std::size_t row_bytes = (buffers[0] + buffers[1]) * sizeof(float);
  for (const auto& [rows, kernel] : {std::pair{1U, "ouro_tiles_1"}, std::pair{4U, "ouro_tiles_4"},
                                     std::pair{16U, "ouro_tiles_16"}}) {
    if (rows * row_bytes > kMaxSharedBytes) break;
    layout.kernel = kernel;
    layout.shared_bytes = count(rows * row_bytes);
    layout.block_rows = rows;
  }
  // The fewest threads that take the widest layer in the fewest turns.
  const unsigned turns = 1 + (widest - 1) / kMaxThreads;
  layout.threads = rounded_up((widest + turns - 1) / turns, kWarp);
}

}  // namespace

Layout lay_out(const Network& network, const Guard& guard) {
  if (!network.is_chain()) {
    throw Error(OURO_ERROR_UNSUPPORTED,
                "it runs only a chain of dense layers: use the back end 'native'");
  }
  Layout layout{};
  const Guard box = with_whole_ends(guard);
  for (std::size_t i = 0; i < network.inputs(); ++i) {
    layout.rules.push_back({box.low[i], box.high[i], network.centre[i], box.integer[i] ? 1U : 0U});
  }
  for (const Layer& layer : network.nodes) {
    layout.layers.push_back(append_layer(layer, layout.parameters));
  }
  layout.job.inputs = count(network.inputs());
  layout.job.outputs = count(network.outputs());
  layout.job.layer_count = count(network.nodes.size());
  layout.job.quads = count(layout.parameters.size());
  layout.job.clamp = guard.clamp ? 1 : 0;
  choose_kernel(layout);
  return layout;
}

}  // namespace ouro::cuda
