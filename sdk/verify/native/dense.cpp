#include "dense.h"

#include <cmath>

namespace search {
namespace {

using Group = float __attribute__((vector_size(kPad * sizeof(float)), aligned(4), may_alias));
using Quarter = float __attribute__((vector_size(kPad), aligned(4), may_alias));

}  // namespace

Layer::Layer(Numbers weights, Numbers biases, Activation curve, Spans spans, bool rounds)
    : outputs(biases.size()),
      inputs(weights.size() / outputs),
      activation(std::move(curve)),
      sources(std::move(spans)),
      weight(std::move(weights)),
      transposed(weight.size()),
      narrow(outputs * padded(inputs)),
      bias(std::move(biases)) {
  for (std::size_t j = 0; j < outputs; ++j) {
    double exposed = static_cast<double>(inputs + 1) + activation.flushes;
    for (std::size_t i = 0; i < inputs; ++i) {
      const double w = transposed[i * outputs + j] = weight[j * inputs + i];
      // Products of such weights would be subnormal, which is slow.
      narrow[j * padded(inputs) + i] = std::abs(w) < 1e-20 ? 0 : static_cast<float>(w);
      exposed += std::abs(w);
    }
    flush.push_back(0x1p-120 * exposed);
  }
  const double roundings = static_cast<double>(inputs + 2) + activation.roundings;
  relative_rounding = rounds ? roundings / (0x1p24 - roundings) : 0;
  if (!rounds) activation.error = 0;
}

SEARCH_VECTORISED void pass_back(const Layer& layer, const Rows& rows, const float* multiples,
                                 float* earlier) {
  const std::size_t groups = padded(layer.inputs) / kPad;
  const auto* weights = reinterpret_cast<const Group*>(layer.narrow.data());
  auto* total = reinterpret_cast<Group*>(earlier);
  for (std::size_t g = 0; g < groups; ++g) total[g] = Group{};
  std::size_t n = 0;
  for (; n + 4 <= rows.size(); n += 4) {
    const Group *a = weights + rows[n] * groups, *b = weights + rows[n + 1] * groups;
    const Group *c = weights + rows[n + 2] * groups, *d = weights + rows[n + 3] * groups;
    const float p = multiples[rows[n]], q = multiples[rows[n + 1]];
    const float r = multiples[rows[n + 2]], s = multiples[rows[n + 3]];
    for (std::size_t g = 0; g < groups; ++g)
      total[g] += (a[g] * p + b[g] * q) + (c[g] * r + d[g] * s);
  }
  for (; n < rows.size(); ++n) {
    const Group* a = weights + rows[n] * groups;
    const float p = multiples[rows[n]];
    for (std::size_t g = 0; g < groups; ++g) total[g] += a[g] * p;
  }
}

SEARCH_VECTORISED void pass_forward(const Layer& layer, const Rows& rows, const float* values,
                                    float* sums) {
  const std::size_t groups = padded(layer.inputs) / kPad;
  const auto* weights = reinterpret_cast<const Group*>(layer.narrow.data());
  const auto* in = reinterpret_cast<const Group*>(values);
  for (std::size_t n = 0; n < rows.size(); n += 4) {
    Group total[4] = {};
    std::size_t row[4];
    for (std::size_t r = 0; r < 4; ++r) row[r] = rows[std::min(n + r, rows.size() - 1)];
    for (std::size_t g = 0; g < groups; ++g) {
      for (std::size_t r = 0; r < 4; ++r) total[r] += weights[row[r] * groups + g] * in[g];
    }
    for (std::size_t r = 0; r < 4; ++r) {
      const auto* part = reinterpret_cast<const Quarter*>(&total[r]);
      const Quarter four = (part[0] + part[1]) + (part[2] + part[3]);
      sums[row[r]] =
          (four[0] + four[1]) + (four[2] + four[3]) + static_cast<float>(layer.bias[row[r]]);
    }
  }
}

}  // namespace search
