// The layers of an integer network, laid out for vector instructions. It is plain data, for the
// reason that infer/plan.h gives.
#pragma once

#include <cstddef>
#include <cstdint>

namespace ouro {

// A group is the sums of 16 outputs. Arrays are padded with zeros to whole groups.
constexpr std::size_t kIntegerGroup = 16;

// One input's weights for a group. Those of output j and of output j + 8 share a 64-bit lane.
struct alignas(64) WeightGroup {
  std::int32_t pairs[kIntegerGroup / 2][2];
};

struct alignas(64) ValueGroup {
  std::int64_t values[kIntegerGroup];
};

struct PackedIntegerLayer {
  std::size_t groups;
  std::size_t stride;
  int shift;
  bool relu;
  const WeightGroup* weight;  // [inputs][stride]
  const ValueGroup* bias;
};

struct IntegerPlan {
  std::size_t inputs;  // Of the first layer.
  const PackedIntegerLayer* layers;
  const PackedIntegerLayer* layers_end;
};

// Runs the layers on `values`, and returns whichever array then holds the outputs. Both are aligned
// as a ValueGroup is, and have room for the widest layer's groups.
using IntegerKernel = const std::int64_t*(const IntegerPlan& plan, std::int64_t* values,
                                          std::int64_t* spare) noexcept;

IntegerKernel run_integers_with_avx2, run_integers_with_avx512;  // Defined on x86-64 only.

}  // namespace ouro
