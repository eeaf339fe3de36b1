// Runs an integer network, on fixed-point numbers or on numbers in the user's units.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "bundle/bundle.h"
#include "check/assumptions.h"
#include "infer/share_rows.h"
#include "intake.h"
#include "integer/pack.h"
#include "lookup.h"
#include "ouroboros.h"
#include "ouroboros_int.h"

namespace ouro {

// It keeps its own copy of the weights and never changes, so threads may share it.
class IntegerEngine {
 public:
  // `served` gives the domain, which must lie inside the one that was checked.
  IntegerEngine(const Bundle& bundle, const SpecSet& served, const ouro_options& options);
  IntegerEngine(const IntegerEngine&) = delete;
  IntegerEngine& operator=(const IntegerEngine&) = delete;

  // As ouro_infer_int and ouro_infer_batch. Doubles carry whole numbers that are no float32; along
  // other inputs they are rounded to float32 first, unless the encoder takes doubles there.
  template <class In, class Out>
  ouro_status infer_batch(const In* in, std::size_t rows, Out* out,
                          std::size_t* answered) const noexcept;

  const ouro_int_network& network() const { return network_; }

 private:
  struct Side {
    double scale;  // 2^bits
    Gate gate;
  };

  template <class Number>
  ouro_status to_fixed(const Number* row, std::int64_t* fixed) const noexcept;
  // As ouro_int_run. `outputs` may be `row`.
  template <std::size_t Width>
  bool run_row(const std::int64_t* row, std::int64_t* outputs) const noexcept;
  // What the first layer sees, unless the guard refuses the row.
  bool read_row(const std::int64_t* row, std::int64_t* values) const noexcept;
  // Stops at the first bad row. With a null `out`, it only tests the rows.
  template <std::size_t Width, class In, class Out>
  ouro_status run_within(const In* in, std::size_t rows, Out* out,
                         std::size_t* passed) const noexcept;
  template <class In, class Out>
  ouro_status run(const In* in, std::size_t rows, Out* out, std::size_t* passed) const noexcept;
  bool admits(const std::int64_t* row) const noexcept;

  std::vector<Side> sides_;
  float output_step_;
  std::vector<ouro_int_input> inputs_;
  Encoder encoder_;
  std::vector<ouro_int_table> tables_;
  std::vector<IntegerLayer> numbers_;  // With the weights transposed.
  std::vector<ouro_int_layer> layers_;
  std::vector<WholeAssumption> assumed_;
  std::vector<ouro_int_assumption> assumptions_;
  ouro_int_network network_{};
  IntegerKernel* kernel_;  // If null, ouro_int_run does the work, and the next two are empty.
  std::optional<PackedIntegers> packed_;
  std::vector<Lookup> lookups_;
  Pool pool_;
  Sharing sharing_{0, 1};
};

}  // namespace ouro
