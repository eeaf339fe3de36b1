// A filter's network, laid out for the kernels. Plain data only: a file with AVX flags includes it.
#pragma once

#include <cstddef>

namespace ouro::filter {

constexpr std::size_t kGroup = 8;
constexpr std::size_t kMaxInputs = 8;
constexpr std::size_t kMaxHidden = 64;

// Every hidden layer is padded with zeros to the same 1, 2, 4 or 8 groups. The weights are rows of
// that width: for each hidden layer its bias and then a row for each input, and last the output's.
struct alignas(kGroup * sizeof(float)) Group {
  float lanes[kGroup];
};

// The output without its bias, for inputs that are already centred.
using Kernel = float (*)(const Group* weights, std::size_t hidden_layers, const float* inputs,
                         std::size_t input_count) noexcept;

Kernel portable_kernel(std::size_t groups);
Kernel avx2_kernel(std::size_t groups);  // Defined on x86-64 only.

}  // namespace ouro::filter
