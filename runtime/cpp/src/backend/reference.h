// What a back end may answer for a row.
#pragma once

#include <memory>
#include <vector>

#include "backend/backend.h"
#include "infer/engine.h"
#include "network.h"

namespace ouro {

// Any two NaNs count as the same.
bool same_bits(float a, float b);

// For one output: the native answer, or anything that another order of operations could give.
struct Expected {
  float native;
  double low;  // Above `high` if only the native answer will do.
  double high;

  bool admits(float answer) const;
};

// Use it in the default floating-point mode.
class Reference {
 public:
  // `native` runs `network`.
  Reference(const Network& network, Engine native, BackendKind kind);

  // `row` is one that the guard has admitted.
  std::vector<Expected> expected(const float* row) const;
  bool agrees(const float* row, const float* answers) const;

 private:
  class AnyOrder;

  std::vector<float> native_answers(const float* row) const;

  Engine native_;
  std::size_t outputs_;
  std::shared_ptr<const AnyOrder> any_order_;  // Null if the bits must be the native ones.
};

}  // namespace ouro
