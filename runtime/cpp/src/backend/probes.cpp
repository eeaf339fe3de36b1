#include "backend/probes.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <limits>
#include <string>

#include "backend/admission.h"
#include "error.h"
#include "infer/curves.h"

namespace ouro {
namespace {

// A larger batch repeats the rows. A prime, so that no place in a vendor's tile keeps to one row.
constexpr std::size_t kDistinctRows = 61;
constexpr std::size_t kLeastRowsPerSize = 16;

class Random {
 public:
  // Up to 2^24.
  std::size_t below(std::size_t limit) {
    state_ = state_ * 6364136223846793005U + 1442695040888963407U;
    return static_cast<std::size_t>(state_ >> 40U) % limit;
  }
  // Between 1 and 2, with the last of its 24 bits set.
  float full() { return 1 + static_cast<float>(below(1U << 23U) | 1U) * 0x1p-23F; }

 private:
  std::uint64_t state_ = 1;
};

// In each of these a neuron rounds once, and all its other terms are exact zeros. So the order of
// its sum, and whether it is fused, make no difference. Nor does flushing: nothing is subnormal.
enum class Probe {
  kProducts,  // w h. Exposes short operands, and layers that were multiplied together.
  kSums,      // h + h' / 32. Exposes a short or truncating accumulator.
  kBiases,    // h + b. Exposes a short bias, or one that was moved to another layer.
};

Network probe_network(Network network, Probe probe, Random& random) {
  std::fill(network.centre.begin(), network.centre.end(), 0.0F);
  for (Layer& layer : network.nodes) {
    // A product could underflow. A sparse node is made of the same operators of the back end.
    if (!layer.is_dense()) layer.op = Operator::kSparse;
    layer.weight.assign(layer.outputs * layer.inputs, 0.0F);
    computed::with_curve(layer.activation, [&](auto curve) {
      layer.parameters =
          decltype(curve)::for_probe(layer.parameters, {random.full(), random.full()});
    });
    for (std::size_t j = 0; j < layer.outputs; ++j) {
      float* weights = &layer.weight[j * layer.inputs];
      const std::size_t i = random.below(layer.inputs);
      layer.bias[j] = probe == Probe::kBiases ? random.full() / 4 : 0;
      if (probe == Probe::kSums) {
        weights[i] = 1;
        weights[(i + (layer.inputs + 1) / 2) % layer.inputs] += 0x1p-5F;
      } else {
        weights[i] = probe == Probe::kProducts ? random.full() * 0.6875F : 1;
      }
    }
  }
  return network;
}

// Most rows are positive and near 1, so that they pass every activation. Some are negative, and
// some lie beyond each end of the range of fp16.
std::vector<float> probe_rows(std::size_t inputs, Random& random) {
  constexpr float kScales[] = {1, -1, 1, 0x1p20F, 0.25F, 0x1p-28F, 4};
  std::vector<float> rows(kDistinctRows * inputs);
  for (std::size_t k = 0; k < rows.size(); ++k) {
    rows[k] = kScales[k / inputs % std::size(kScales)] * random.full();
  }
  return rows;
}

[[noreturn]] void refuse(const char* probe, std::size_t batch, float answer, float native) {
  char message[256];
  static_cast<void>(std::snprintf(
      message, sizeof message,
      "it does not compute in plain float32: probing %s in a batch of %zu gave %.9g, and the "
      "native path gives %.9g; use the native back end",
      probe, batch, static_cast<double>(answer), static_cast<double>(native)));
  throw Error(OURO_ERROR_PRECISION, message);
}

void run_every_size(const char* probe, const Executor& executor, const Reference& reference,
                    const std::vector<float>& rows) {
  const std::size_t inputs = rows.size() / kDistinctRows;
  std::vector<std::vector<Expected>> expected(kDistinctRows);
  for (std::size_t r = 0; r < kDistinctRows; ++r) {
    expected[r] = reference.expected(&rows[r * inputs]);
  }
  const std::size_t outputs = expected[0].size();
  const std::size_t most = executor.rows_to_probe();
  std::vector<float> in(most * inputs), out(most * outputs);
  for (std::size_t size = 1; size <= most; size *= 2) {
    for (std::size_t first = 0; first < kLeastRowsPerSize; first += size) {
      for (std::size_t r = 0; r < size; ++r) {
        std::copy_n(&rows[(first + r) % kDistinctRows * inputs], inputs, &in[r * inputs]);
      }
      std::fill_n(out.begin(), size * outputs, std::numeric_limits<float>::quiet_NaN());
      executor.run(in.data(), size, out.data());
      for (std::size_t k = 0; k < size * outputs; ++k) {
        const Expected& wanted = expected[(first + k / outputs) % kDistinctRows][k % outputs];
        if (!wanted.admits(out[k])) refuse(probe, size, out[k], wanted.native);
      }
    }
  }
}

}  // namespace

void probe_arithmetic(const Network& model, const MakeExecutor& make) {
  const std::size_t inputs = model.inputs();
  const float most = std::numeric_limits<float>::max();
  const Guard open{std::vector<float>(inputs, -most), std::vector<float>(inputs, most),
                   std::vector<bool>(inputs), false};
  Random random;
  for (const auto& [probe, name] :
       {std::pair{Probe::kProducts, "products"}, std::pair{Probe::kSums, "sums"},
        std::pair{Probe::kBiases, "biases"}}) {
    const Network network = probe_network(model, probe, random);
    const Reference exact(network, Engine(network, open, nullptr), BackendKind::kSameOrder);
    run_every_size(name, *make(network, open), exact, probe_rows(inputs, random));
  }
}

void probe_model(const Executor& executor, const Guard& guard, const Reference& reference) {
  run_every_size("the model", executor, reference, rows_within(guard, kDistinctRows));
}

std::vector<float> rows_within(const Guard& guard, std::size_t rows) {
  const Guard box = with_whole_ends(guard);
  const std::size_t inputs = box.low.size();
  Random random;
  std::vector<float> values(rows * inputs);
  for (std::size_t k = 0; k < values.size(); ++k) {
    const std::size_t i = k % inputs;
    const double low = std::max<double>(box.low[i], -0x1p127);
    const double high = std::min<double>(box.high[i], 0x1p127);
    const auto value = static_cast<float>(low + (high - low) * (random.full() - 1));
    values[k] = std::clamp(box.integer[i] ? std::round(value) : value, box.low[i], box.high[i]);
  }
  return values;
}

}  // namespace ouro
