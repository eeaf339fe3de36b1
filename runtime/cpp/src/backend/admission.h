// The guard of docs/internals/inference.md, for rows that the native engine will not see.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "box_union.h"
#include "infer/engine.h"
#include "ouroboros.h"

namespace ouro {

// How many rows of a batch passed, and why the next one did not.
struct Admitted {
  std::size_t rows;
  ouro_status status;
};

// The same guard, with the ends of each integer input moved inwards to whole numbers.
Guard with_whole_ends(Guard guard);

class Admission {
 public:
  // `boxes` is null if the domain is a single box.
  Admission(const Guard& guard, std::shared_ptr<const BoxUnion> boxes);

  // Copies rows to `admitted`, clamped if the guard says so, up to the first that is refused.
  Admitted admit(const float* in, std::size_t rows, float* admitted) const noexcept;

 private:
  ouro_status admit_row(const float* in, float* row) const noexcept;

  Guard guard_;
  std::vector<std::size_t> integers_;
  std::shared_ptr<const BoxUnion> boxes_;
};

}  // namespace ouro
