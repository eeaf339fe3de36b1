// From a row as a host passes it to what a float32 engine takes: the guard, and then the encoder.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "check/assumptions.h"
#include "encoder.h"
#include "lookup.h"
#include "ouroboros.h"
#include "spec/spec.h"

namespace ouro {

inline bool is_fraction(double x) {
  return std::abs(x) < 0x1p52 && static_cast<double>(static_cast<std::int64_t>(x)) != x;
}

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
  void confirm_whole(double x, ouro_status& status) const noexcept {
    if (integer && is_fraction(x) && status != OURO_ERROR_NAN) status = OURO_ERROR_FRACTION;
  }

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

  // Writes what the engine sees of `count` rows, and returns how many pass before one is refused.
  // Then `status` says why. It sets `moved` if a number may have been outside its range.
  template <class Number>
  std::size_t admit(const Number* rows, std::size_t count, float* seen, ouro_status& status,
                    bool& moved) const noexcept;

  // For a model that takes floats as they are: rows of floats that its engine's guard treats as
  // `admit` treats these doubles.
  void narrow(const double* rows, std::size_t count, float* narrowed) const noexcept;

  const std::vector<Assumption>& assumptions() const { return assumptions_; }

 private:
  template <class Number>
  ouro_status admit_row(const Number* row, float* seen, bool& moved) const noexcept;
  // As `admit`, for up to `column_rows_`. It guards them row by row, and encodes input by input.
  template <class Number>
  std::size_t admit_columns(const Number* rows, std::size_t count, float* seen, ouro_status& status,
                            bool& moved) const noexcept;
  template <class Number>
  void confirm_assumed(const Number* row, ouro_status& status, bool& moved) const noexcept;
  template <class Number>
  double to_look_up(std::size_t input, double x) const noexcept;
  template <class Number>
  double passed(std::size_t input, Number given, ouro_status& status, bool& moved) const noexcept;

  std::vector<Lookup> lookups_;  // One for each input, or none at all.
  std::size_t width_;            // Of a row that the engine sees.
  std::size_t column_rows_ = 0;
  std::vector<Gate> gates_;
  std::vector<Assumption> assumptions_;
};

}  // namespace ouro
