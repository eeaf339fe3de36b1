#include "dense.h"

#include <algorithm>
#include <cmath>

namespace search {
namespace {

using Group = float __attribute__((vector_size(kPad * sizeof(float)), aligned(4), may_alias));
using Quarter = float __attribute__((vector_size(kPad), aligned(4), may_alias));

SEARCH_VECTORISED void dense_back(const Layer& layer, const Rows& rows, const float* multiples,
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

SEARCH_VECTORISED void dense_forward(const Layer& layer, const Rows& rows, const float* values,
                                     const float* bias, float* sums) {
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
      sums[row[r]] = (four[0] + four[1]) + (four[2] + four[3]) + bias[row[r]];
    }
  }
}

}  // namespace

Layer::Layer(Numbers weights, Numbers biases, Activation curve, Spans spans, Columns picks,
             bool in_float32)
    : outputs(biases.size()),
      inputs(std::max(weights.size(), picks.size()) / outputs),
      activation(std::move(curve)),
      rounds(in_float32),
      sources(std::move(spans)),
      columns(std::move(picks)),
      weight(std::move(weights)),
      bias(std::move(biases)) {
  const std::size_t stride = is_dense() ? padded(inputs) : inputs;
  if (is_dense()) transposed.resize(weight.size());
  narrow.resize(outputs * stride);
  for (std::size_t j = 0; j < outputs && !is_product(); ++j) {
    double exposed = static_cast<double>(inputs + 1) + activation.flushes;
    for (std::size_t i = 0; i < inputs; ++i) {
      const double w = weight[j * inputs + i];
      if (is_dense()) transposed[i * outputs + j] = w;
      // Products of such weights would be subnormal, which is slow.
      narrow[j * stride + i] = std::abs(w) < 1e-20 ? 0 : static_cast<float>(w);
      exposed += std::abs(w);
    }
    flush.push_back(0x1p-120 * exposed);
  }
  const double roundings = static_cast<double>(inputs + 2) + activation.roundings;
  relative_rounding = rounds ? roundings / (0x1p24 - roundings) : 0;
}

void pass_back(const Layer& layer, const Rows& rows, const float* multiples, const Floats& planes,
               float* room, float* values) {
  if (rows.empty()) return;
  if (layer.is_dense()) {
    dense_back(layer, rows, multiples, room);
    return layer.scatter(room, values);
  }
  const Floats& weights = layer.has_planes() ? planes : layer.narrow;
  for (const std::size_t j : rows) {
    for (std::size_t term = j * layer.inputs; term < (j + 1) * layer.inputs; ++term) {
      values[layer.columns[term]] += multiples[j] * weights[term];
    }
  }
}

void pass_forward(const Layer& layer, const Rows& rows, const float* values, const Floats& planes,
                  const float* bias, float* room, float* sums) {
  if (layer.is_dense()) {
    std::fill_n(room + padded(layer.inputs) - kPad, kPad, 0.0F);
    layer.gather(values, room);
    return dense_forward(layer, rows, room, bias, sums);
  }
  const Floats& weights = layer.has_planes() ? planes : layer.narrow;
  for (const std::size_t j : rows) {
    float total[2] = {bias[j], 0};
    for (std::size_t term = j * layer.inputs; term < (j + 1) * layer.inputs; ++term) {
      total[term % 2] += weights[term] * values[layer.columns[term]];
    }
    sums[j] = total[0] + total[1];
  }
}

}  // namespace search
