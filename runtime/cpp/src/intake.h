// From a row as a host passes it to what a float32 engine takes: the guard, and then the encoder.
#pragma once

#include <cstddef>
#include <vector>

#include "check/assumptions.h"
#include "encoder.h"
#include "ouroboros.h"
#include "spec/spec.h"

namespace ouro {

// The guard of one input, in the user's units.
struct Gate {
  Gate(const Input& input, bool is_double, const ouro_options& options);

  // Makes `x` what the model is to see, with NaN for a missing value. A fault goes to `status`,
  // where a NaN comes before a fraction, and a fraction before the range.
  // Returns whether it was a number outside the range.
  bool admit(double& x, ouro_status& status) const noexcept {
    return !(low <= x && x <= high) && admit_stranger(x, status);
  }

  // Before any rounding, which could hide a fraction.
  void confirm_whole(double x, ouro_status& status) const noexcept;

  double low, high;
  bool integer, is_double, missing;
  enum class Outside { kRefused, kClamped, kMissing } outside;

 private:
  bool admit_stranger(double& x, ouro_status& status) const noexcept;
};

// Otherwise input `index` is rounded to float32 before its guard.
inline bool takes_double(const Bundle& bundle, const Input& input, std::size_t index) {
  return (bundle.integers && input.integer) ||
         (!bundle.encoder.empty() && bundle.encoder[index].is_double);
}

class Intake {
 public:
  // With no encoder, and if `served` is a union of boxes, ranges are left to the guard of that.
  Intake(const Bundle& bundle, const SpecSet& served, const ouro_options& options);

  // Sets `moved` if a number was outside its range.
  template <class Number>
  ouro_status admit(const Number* row, float* seen, bool& moved) const noexcept;

  const std::vector<Assumption>& assumptions() const { return assumptions_; }

 private:
  template <class Number>
  double passed(std::size_t input, Number given, ouro_status& status, bool& moved) const noexcept;

  Encoder encoder_;
  std::vector<Gate> gates_;
  std::vector<Assumption> assumptions_;
};

}  // namespace ouro
