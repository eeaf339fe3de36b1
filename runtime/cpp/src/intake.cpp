#include "intake.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>

#include "check/box.h"
#include "check/rounding.h"

namespace ouro {
namespace {

constexpr std::size_t kColumnValues = 768, kFewestColumnRows = 8;

}  // namespace

Gate::Gate(const Input& input, bool is_double_input, const ouro_options& options)
    : low(is_double_input ? input.range.low.nearest() : admitted(input.range).first),
      high(is_double_input ? input.range.high.nearest() : admitted(input.range).second),
      integer(input.integer),
      is_double(is_double_input),
      missing(input.range.missing),
      outside(options.clamp != 0 ? Outside::kClamped : Outside::kRefused) {
  if (input.categories.empty()) return;
  outside = missing && options.unknown_as_missing != 0 ? Outside::kMissing : Outside::kRefused;
}

bool Gate::admit_stranger(double& x, ouro_status& status) const noexcept {
  if (std::isnan(x)) {
    if (!missing) status = OURO_ERROR_NAN;
    return false;
  }
  if (outside == Outside::kMissing) {
    x = NAN;
  } else {
    x = x < low ? low : high;
    if (outside == Outside::kRefused && status == OURO_OK) status = OURO_ERROR_DOMAIN;
  }
  return true;
}

Intake::Intake(const Bundle& bundle, const SpecSet& served, const ouro_options& options)
    : lookups_(bundle.encoder.begin(), bundle.encoder.end()), width_(bundle.network.inputs()) {
  if (!lookups_.empty()) column_rows_ = std::min(Lookup::kColumn, kColumnValues / lookups_.size());
  for (const Claim& claim : to_guard(bundle, served))
    assumptions_.push_back(guarded(claim, bundle));
  for (std::size_t i = 0; i < served.inputs.size(); ++i) {
    Gate& gate =
        gates_.emplace_back(served.inputs[i], takes_double(bundle, served.inputs[i], i), options);
    if (served.only_in_boxes) gate.low = -(gate.high = kInfinity);
  }
}

template <class Number>
inline double Intake::passed(std::size_t input, Number given, ouro_status& status,
                             bool& moved) const noexcept {
  const Gate& gate = gates_[input];
  double x = given;
  gate.confirm_whole(x, status);
  if (std::is_same_v<Number, double> && !gate.is_double) x = to_float32(x);
  if (__builtin_expect(gate.low <= x && x <= gate.high, 1)) return x;
  double changed = x;  // A copy, so that x can stay in a register.
  if (gate.admit(changed, status)) moved = true;
  return changed;
}

// A subnormal double counts as 0, as in order_of.
template <class Number>
inline double Intake::to_look_up(std::size_t input, double x) const noexcept {
  const bool may_be_subnormal = std::is_same_v<Number, double> && gates_[input].is_double;
  return may_be_subnormal && std::abs(x) < std::numeric_limits<double>::min() ? 0 : x;
}

template <class Number>
void Intake::confirm_assumed(const Number* row, ouro_status& status, bool& moved) const noexcept {
  for (const auto& [parts, bound] : assumptions_) {
    double sum = 0;
    for (const auto& [input, factor, slack] : parts) {
      const double x = passed(input, row[input], status, moved);
      sum += factor * x + slack * std::abs(x);
    }
    if (sum < bound && status == OURO_OK) status = OURO_ERROR_DOMAIN;
  }
}

template <class Number>
ouro_status Intake::admit_row(const Number* row, float* seen, bool& moved) const noexcept {
  ouro_status status = OURO_OK;
  const std::size_t inputs = gates_.size();
  const Lookup* const lookups = lookups_.empty() ? nullptr : lookups_.data();
  for (std::size_t i = 0; i < inputs; ++i) {
    const double x = passed(i, row[i], status, moved);
    if (lookups == nullptr) {
      *seen++ = static_cast<float>(x);
    } else if (std::isnan(x)) {
      seen = lookups[i].write_missing(seen);
    } else {
      seen = lookups[i].write(to_look_up<Number>(i, x), seen);
    }
  }
  if (!assumptions_.empty()) confirm_assumed(row, status, moved);
  return status;
}

template <class Number>
[[gnu::noinline]] std::size_t Intake::admit_columns(const Number* rows, std::size_t count,
                                                    float* seen, ouro_status& status,
                                                    bool& moved) const noexcept {
  double values[kColumnValues];  // [inputs][count]
  const std::size_t inputs = gates_.size();
  std::size_t done = 0;
  for (; done < count; ++done, rows += inputs) {
    for (std::size_t i = 0; i < inputs; ++i) {
      values[i * count + done] = to_look_up<Number>(i, passed(i, rows[i], status, moved));
    }
    if (!assumptions_.empty()) confirm_assumed(rows, status, moved);
    if (status != OURO_OK) break;
  }
  for (std::size_t i = 0; i < inputs && done > 0; ++i) {
    lookups_[i].write_column(values + i * count, done, seen, width_);
    seen += lookups_[i].features();
  }
  return done;
}

template <class Number>
std::size_t Intake::admit(const Number* rows, std::size_t count, float* seen, ouro_status& status,
                          bool& moved) const noexcept {
  const std::size_t inputs = gates_.size();
  std::size_t done = 0;
  status = OURO_OK;
  while (done < count && status == OURO_OK) {
    const Number* const next = rows + done * inputs;
    const std::size_t some = std::min(count - done, column_rows_);
    if (some >= kFewestColumnRows) {
      done += admit_columns(next, some, seen + done * width_, status, moved);
    } else {
      status = admit_row(next, seen + done * width_, moved);
      if (status == OURO_OK) ++done;
    }
  }
  return done;
}

void Intake::narrow(const double* rows, std::size_t count, float* narrowed) const noexcept {
  const std::size_t inputs = gates_.size(), size = count * inputs;
  constexpr std::size_t kRun = 8;  // A loop of fixed length is vectorised at any level.
  std::size_t at = 0;
  for (; at + kRun <= size; at += kRun) {
    for (std::size_t k = 0; k < kRun; ++k) narrowed[at + k] = static_cast<float>(rows[at + k]);
  }
  for (; at < size; ++at) narrowed[at] = static_cast<float>(rows[at]);
  for (std::size_t i = 0; i < inputs; ++i) {
    if (!gates_[i].integer) continue;
    for (at = i; at < size; at += inputs) {
      if (is_fraction(rows[at])) narrowed[at] = 0.5F;  // Rounding may have hidden it.
    }
  }
}

template std::size_t Intake::admit(const float*, std::size_t, float*, ouro_status&,
                                   bool&) const noexcept;
template std::size_t Intake::admit(const double*, std::size_t, float*, ouro_status&,
                                   bool&) const noexcept;

}  // namespace ouro
