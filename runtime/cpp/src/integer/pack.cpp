#include "integer/pack.h"

#include <algorithm>
#include <string>

#include "infer/engine.h"

namespace ouro {

IntegerKernel* integer_kernel([[maybe_unused]] const char* name) {
#ifdef OURO_X86_KERNELS
  const std::vector<std::string> available = available_kernels();
  const std::string wanted = name != nullptr ? name : available.back();
  if (std::find(available.begin(), available.end(), wanted) == available.end()) return nullptr;
  if (wanted == "avx2") return run_integers_with_avx2;
  if (wanted == "avx512") return run_integers_with_avx512;
#endif
  return nullptr;
}

PackedIntegers::PackedIntegers(const std::vector<IntegerLayer>& numbers, const Network& view)
    : weights_(numbers.size()), biases_(numbers.size()), layers_(numbers.size()) {
  constexpr std::size_t kPairs = kIntegerGroup / 2;
  for (std::size_t k = 0; k < numbers.size(); ++k) {
    const Layer& layer = view.nodes[k];
    const std::size_t groups = (layer.outputs + kIntegerGroup - 1) / kIntegerGroup;
    // An odd number of cache lines for each input spreads a pass over all cache sets.
    const std::size_t stride = groups > 4 ? groups | 1U : groups;
    weights_[k] = std::vector<WeightGroup>(layer.inputs * stride);
    biases_[k] = std::vector<ValueGroup>(groups);
    for (std::size_t j = 0; j < layer.outputs; ++j) {
      const std::size_t group = j / kIntegerGroup, lane = j % kIntegerGroup;
      biases_[k][group].values[lane] = numbers[k].bias[j];
      for (std::size_t i = 0; i < layer.inputs; ++i) {
        weights_[k][i * stride + group].pairs[lane % kPairs][lane / kPairs] =
            numbers[k].weight[j * layer.inputs + i];
      }
    }
    const bool relu = layer.activation == Activation::kRelu;
    layers_[k] = {groups, stride, numbers[k].shift, relu, weights_[k].data(), biases_[k].data()};
  }
  plan_ = {view.nodes.front().inputs, layers_.data(), layers_.data() + layers_.size()};
}

}  // namespace ouro
