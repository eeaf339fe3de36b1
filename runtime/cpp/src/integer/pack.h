// An integer network's layers, as the vector kernels take them.
#pragma once

#include <vector>

#include "bundle/integers.h"
#include "integer/plan.h"
#include "network.h"

namespace ouro {

// The kernel of that name, or with null the fastest. Null if this CPU has no such kernel.
IntegerKernel* integer_kernel(const char* name);

class PackedIntegers {
 public:
  // `view` gives the shapes and the activations.
  PackedIntegers(const std::vector<IntegerLayer>& numbers, const Network& view);
  PackedIntegers(const PackedIntegers&) = delete;
  PackedIntegers& operator=(const PackedIntegers&) = delete;

  const IntegerPlan& plan() const { return plan_; }

 private:
  std::vector<std::vector<WeightGroup>> weights_;
  std::vector<std::vector<ValueGroup>> biases_;
  std::vector<PackedIntegerLayer> layers_;
  IntegerPlan plan_{};
};

}  // namespace ouro
