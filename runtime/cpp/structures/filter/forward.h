// The network in one piece, for vectors of any width. The order of operations does not depend on
// that width, and nothing is fused, so all kernels give the same bits.
#pragma once

#include <cstring>

#include "kernel.h"

#define OURO_UNROLLED _Pragma("GCC unroll 16")

namespace ouro::filter {

// `V` is a vector of 4 or 8 floats. Each kernel's file has its own, so they share no instance.
template <class V, std::size_t Groups>
float forward(const Group* weights, std::size_t hidden_layers, const float* inputs,
              std::size_t input_count) noexcept {
  constexpr std::size_t kLanes = sizeof(V) / sizeof(float);
  constexpr std::size_t kWidth = Groups * kGroup, kVectors = kWidth / kLanes;
  const auto at = [&](std::size_t row, std::size_t vector) {
    V values;
    const std::size_t lane = vector * kLanes;
    std::memcpy(&values, &weights[row * Groups + lane / kGroup].lanes[lane % kGroup], sizeof(V));
    return values;
  };
  const auto relu = [](V sum) { return sum > 0 ? sum : V{}; };

  V sums[kVectors];
  OURO_UNROLLED
  for (std::size_t v = 0; v < kVectors; ++v) sums[v] = at(0, v);
  for (std::size_t i = 0; i < input_count; ++i) {
    OURO_UNROLLED
    for (std::size_t v = 0; v < kVectors; ++v) sums[v] += at(1 + i, v) * inputs[i];
  }
  weights += (1 + input_count) * Groups;

  for (std::size_t layer = 1; layer < hidden_layers; ++layer) {
    float values[kWidth];
    V odd[kVectors];  // A second chain halves the wait.
    OURO_UNROLLED
    for (std::size_t v = 0; v < kVectors; ++v) {
      const V active = relu(sums[v]);
      std::memcpy(values + v * kLanes, &active, sizeof(V));
      sums[v] = at(0, v);
      odd[v] = V{};
    }
    asm("" : "+m"(values));  // A load broadcasts for free, and a shuffle does not.
    _Pragma("GCC unroll 4") for (std::size_t i = 0; i < kWidth; i += 2) {
      OURO_UNROLLED
      for (std::size_t v = 0; v < kVectors; ++v) {
        sums[v] += at(1 + i, v) * values[i];
        odd[v] += at(2 + i, v) * values[i + 1];
      }
    }
    OURO_UNROLLED
    for (std::size_t v = 0; v < kVectors; ++v) sums[v] += odd[v];
    weights += (1 + kWidth) * Groups;
  }

  V group[kGroup / kLanes] = {};
  OURO_UNROLLED
  for (std::size_t v = 0; v < kVectors; ++v) {
    group[v % (kGroup / kLanes)] += at(0, v) * relu(sums[v]);
  }
  using Four = float __attribute__((vector_size(4 * sizeof(float))));
  Four halves[2];
  std::memcpy(halves, group, sizeof halves);
  const Four four = halves[0] + halves[1];
  return (four[0] + four[2]) + (four[1] + four[3]);
}

template <class V>
Kernel kernel_for(std::size_t groups) {
  if (groups <= 2) return groups == 1 ? forward<V, 1> : forward<V, 2>;
  return groups == 4 ? forward<V, 4> : forward<V, 8>;
}

}  // namespace ouro::filter
