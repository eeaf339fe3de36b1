#include "tally.h"

#include <cmath>
#include <type_traits>
#include <utility>

#include "check/rounding.h"
#include "ouroboros_int.h"

namespace ouro {

Tally::Tally(const Bundle& bundle, const SpecSet& served, const ouro_options& options,
             std::shared_ptr<const BoxUnion> boxes)
    : counters(served.inputs.size()), boxes_(std::move(boxes)) {
  for (std::size_t i = 0; i < served.inputs.size(); ++i) {
    const Input& input = served.inputs[i];
    const Gate& gate = gates_.emplace_back(input, takes_double(bundle, input, i), options);
    changes_rows_ |= gate.outside != Gate::Outside::kRefused;
    lows_.push_back(gate.low);
    highs_.push_back(gate.high);
    if (!bundle.integers) continue;
    const IntegerInput form{bundle.input_bits(i)};
    whole_ends_.push_back({static_cast<std::int64_t>(form.fixed(input.range.low.nearest())),
                           static_cast<std::int64_t>(form.fixed(input.range.high.nearest()))});
  }
}

// A missing value is not.
template <class Number>
bool Tally::is_outside(std::size_t input, Number given) const noexcept {
  if constexpr (std::is_integral_v<Number>) {
    return (given < whole_ends_[input].low || given > whole_ends_[input].high) &&
           !(given == OURO_INT_MISSING && gates_[input].missing);
  } else {
    const double x = gates_[input].is_double ? given : to_float32(given);
    return x < lows_[input] || x > highs_[input];
  }
}

template <class Number>
void Tally::count_refused(const Number* row) const noexcept {
  const Counters::Stripe own = counters.own();
  own.add(Counters::kRefused);
  for (std::size_t i = 0; i < gates_.size(); ++i) {
    const Gate& gate = gates_[i];
    ouro_status status = OURO_OK;
    if constexpr (std::is_integral_v<Number>) {
      if (row[i] == OURO_INT_MISSING && !gate.missing) status = OURO_ERROR_NAN;
    } else {
      gate.confirm_whole(row[i], status);
      if (std::isnan(row[i]) && !gate.missing) status = OURO_ERROR_NAN;
    }
    if (status != OURO_OK || (gate.outside == Gate::Outside::kRefused && is_outside(i, row[i]))) {
      own.add(Counters::refused(i));
    }
  }
}

template <class Number>
void Tally::look_for_changes(const Number* rows, std::size_t count) const noexcept {
  const std::size_t inputs = gates_.size();
  for (const Number* row = rows; row != rows + count * inputs; row += inputs) {
    if constexpr (std::is_integral_v<Number>) {
      count_changes(row);
    } else if (boxes_) {
      count_moves_into_boxes(row);
    } else {
      double outside = 0;  // Before any rounding, which cannot take a number out of its range.
      for (std::size_t i = 0; i < inputs; ++i) {
        outside = row[i] < lows_[i] ? 1 : outside;
        outside = row[i] > highs_[i] ? 1 : outside;
      }
      if (outside != 0) count_changes(row);
    }
  }
}

template <class Number>
void Tally::count_changes(const Number* row) const noexcept {
  bool changed = false;
  for (std::size_t i = 0; i < gates_.size(); ++i) {
    if (!is_outside(i, row[i])) continue;
    counters.own().add(Counters::clamped(i));
    changed = true;
  }
  if (changed) counters.own().add(Counters::kClamped);
}

template <class Number>
[[gnu::noinline]] void Tally::count_moves_into_boxes(const Number* row) const noexcept {
  float given[kMaxWidth], admitted[kMaxWidth];
  const std::size_t inputs = gates_.size();
  for (std::size_t i = 0; i < inputs; ++i) given[i] = to_float32(row[i]);
  if (boxes_->admit(given, admitted) != OURO_OK) return;
  bool changed = false;
  for (std::size_t i = 0; i < inputs; ++i) {
    if (given[i] == admitted[i]) continue;
    counters.own().add(Counters::clamped(i));
    changed = true;
  }
  if (changed) counters.own().add(Counters::kClamped);
}

template void Tally::count_refused(const float*) const noexcept;
template void Tally::count_refused(const double*) const noexcept;
template void Tally::count_refused(const std::int64_t*) const noexcept;
template void Tally::look_for_changes(const float*, std::size_t) const noexcept;
template void Tally::look_for_changes(const double*, std::size_t) const noexcept;
template void Tally::look_for_changes(const std::int64_t*, std::size_t) const noexcept;

}  // namespace ouro
