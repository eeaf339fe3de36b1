// Turns what a call of inference did into a model's counts.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "box_union.h"
#include "bundle/bundle.h"
#include "counters.h"
#include "intake.h"
#include "ouroboros.h"

namespace ouro {

inline bool is_refusal(ouro_status status) {
  return status == OURO_ERROR_DOMAIN || status == OURO_ERROR_NAN || status == OURO_ERROR_FRACTION;
}

// The native kernels count what they clamp themselves, since another pass over their rows would
// cost too much, and the intake passes on only the rows that it moves. On every other path, all
// rows are looked at again here.
class Tally {
 public:
  Tally(const Bundle& bundle, const SpecSet& served, const ouro_options& options,
        std::shared_ptr<const BoxUnion> boxes);

  // These take floats, doubles or fixed-point numbers.
  template <class Number>
  void count_refused(const Number* row) const noexcept;
  template <class Number>
  void count_changed(const Number* rows, std::size_t count) const noexcept {
    if (changes_rows_) look_for_changes(rows, count);
  }

  Counters counters;

 private:
  struct Ends {
    std::int64_t low, high;
  };

  template <class Number>
  void look_for_changes(const Number* rows, std::size_t count) const noexcept;
  template <class Number>
  void count_changes(const Number* row) const noexcept;
  template <class Number>
  void count_moves_into_boxes(const Number* row) const noexcept;
  template <class Number>
  bool is_outside(std::size_t input, Number given) const noexcept;

  bool changes_rows_ = false;
  std::vector<Gate> gates_;
  std::vector<double> lows_, highs_;  // The gates', side by side so that a test is vectorised.
  std::vector<Ends> whole_ends_;      // Of an integer model.
  std::shared_ptr<const BoxUnion> boxes_;
};

}  // namespace ouro
