#include "intake.h"

#include <cmath>
#include <type_traits>

#include "check/box.h"
#include "check/rounding.h"

namespace ouro {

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

void Gate::confirm_whole(double x, ouro_status& status) const noexcept {
  const bool is_fraction =
      integer && std::abs(x) < 0x1p52 && static_cast<double>(static_cast<std::int64_t>(x)) != x;
  if (is_fraction && status != OURO_ERROR_NAN) status = OURO_ERROR_FRACTION;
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
    : encoder_(bundle.encoder) {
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
  if (gate.admit(x, status)) moved = true;
  return x;
}

template <class Number>
ouro_status Intake::admit(const Number* row, float* seen, bool& moved) const noexcept {
  ouro_status status = OURO_OK;
  for (std::size_t i = 0; i < gates_.size(); ++i) {
    const double x = passed(i, row[i], status, moved);
    if (encoder_.empty()) {
      *seen++ = static_cast<float>(x);
      continue;
    }
    const Table& table = encoder_[i];
    const Place place = std::isnan(x) ? table.absent() : table.place(x);
    *seen++ = static_cast<float>(table.feature(place, 0));  // Most have no more.
    for (std::size_t f = 1; f < table.features; ++f) {
      *seen++ = static_cast<float>(table.feature(place, f));
    }
  }
  for (const auto& [parts, bound] : assumptions_) {
    double sum = 0;
    for (const auto& [input, factor, slack] : parts) {
      const double x = passed(input, row[input], status, moved);
      sum += factor * x + slack * std::abs(x);
    }
    if (sum < bound && status == OURO_OK) status = OURO_ERROR_DOMAIN;
  }
  return status;
}

template ouro_status Intake::admit(const float*, float*, bool&) const noexcept;
template ouro_status Intake::admit(const double*, float*, bool&) const noexcept;

}  // namespace ouro
