// What the host hands to a kernel. Plain data, which nvcc and the host's compiler lay out alike.
#pragma once

#include <cstdint>

#include "network.h"

namespace ouro::cuda {

// As in docs/internals/inference.md: a layer with so few outputs sums each in that many chains.
constexpr unsigned kMaxNarrowOutputs = 4;
constexpr unsigned kChains = 16;

// The kernel that keeps a row in registers: its widest layer, and the shape of its blocks.
constexpr unsigned kRegisterWidth = 32;
constexpr unsigned kRowsPerThread = 2;
constexpr unsigned kRegisterThreads = 128;

constexpr unsigned kMaxThreads = 256;  // In a block of any other kernel.

// Neighbouring floats that load together.
template <unsigned Count>
struct alignas(Count < 4 ? 4 * Count : 16) Floats {
  float at[Count];
};
using Quad = Floats<4>;

struct alignas(16) InputRule {
  float low;
  float high;
  float centre;
  std::uint32_t integer;
};

// A layer's parameters are a table of 1 + inputs lines: the biases, then the weights of each input.
// A line is one quad for a narrow layer, and otherwise is padded to a multiple of kRegisterWidth.
struct alignas(16) LayerRule {
  std::uint32_t inputs;
  std::uint32_t outputs;
  std::uint32_t first_quad;
  std::uint32_t line_quads;
  Activation activation;
  Parameters parameters;
};

// A verdict is 4 * row + fault. The least one names the first bad row, and the fault to report.
using Verdict = unsigned long long;
constexpr Verdict kNan = 0, kFraction = 1, kOutside = 2, kFaults = 4;
constexpr Verdict kAllAdmitted = ~Verdict{0};

// Every pointer is to the device's memory.
struct Job {
  const InputRule* rules;
  const LayerRule* layers;
  const Quad* parameters;
  const float* in;
  float* out;
  Verdict*
      verdict;  // Rows from the one that it names are left alone. Null if the host has guarded.
  std::uint64_t rows;
  std::uint32_t inputs;
  std::uint32_t outputs;
  std::uint32_t layer_count;
  std::uint32_t quads;         // Of all parameters.
  std::uint32_t first_buffer;  // For tiles: the widest of the input and every second layer.
  std::uint32_t clamp;
};

}  // namespace ouro::cuda
