// Loading: the only way from bytes to something that answers.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "backend/backend.h"
#include "box_union.h"
#include "bundle/bundle.h"
#include "check/loading.h"
#include "infer/engine.h"
#include "intake.h"
#include "integer/engine.h"
#include "ouroboros.h"
#include "tally.h"

// A checked bundle, and what runs the very weights that were checked.
struct ouro_model {
  ouro::Bundle bundle;
  std::vector<double> proved;       // For each spec: its tolerance, or its share of the box.
  std::uint64_t work = 0;           // What checking cost.
  std::vector<ouro::Input> served;  // The required inputs, or else the bundle's.
  bool needs_double = false;
  std::unique_ptr<const ouro::IntegerEngine> integers;  // Either this, or the rest.
  std::optional<ouro::Engine> engine;
  std::shared_ptr<const ouro::BoxUnion> boxes;   // If the domain is no single box.
  std::unique_ptr<const ouro::Backend> backend;  // If it is not the native one.
  std::optional<ouro::Intake> intake;
  bool takes_floats_as_they_are = false;     // Then only doubles pass through the intake.
  std::unique_ptr<const ouro::Tally> tally;  // Null under `no_counts`.
  bool goes_straight_to_engine = false;      // A row of floats does, which counts what it clamps.
  bool intake_counts = false;                // What it moves. Set once the model is loaded.
  bool narrows_doubles = false;              // And leaves them to the engine's guard. Set then too.

  ouro_status infer(const float* in, float* out) const noexcept {
    if (std::size_t answered = 0; !goes_straight_to_engine) {
      return infer_batch(in, 1, out, &answered);
    }
    const ouro_status status = engine->infer(in, out);
    if (!tally) return status;
    if (status == OURO_OK) {
      tally->counters.own().add(ouro::Counters::kAnswered);
    } else {
      tally->count_refused(in);
    }
    return status;
  }

  // From floats or doubles to floats, or in fixed point.
  template <class In, class Out>
  ouro_status infer_batch(const In* in, std::size_t rows, Out* out,
                          std::size_t* answered) const noexcept {
    const ouro_status status = infer_uncounted(in, rows, out, answered);
    if (!tally) return status;
    tally->counters.own().add(ouro::Counters::kAnswered, *answered);
    const bool is_counted = std::is_same_v<In, float> && takes_floats_as_they_are
                                ? goes_straight_to_engine
                                : intake_counts;
    if (!is_counted) tally->count_changed(in, *answered);
    if (ouro::is_refusal(status)) tally->count_refused(in + *answered * served.size());
    return status;
  }

  template <class In, class Out>
  ouro_status infer_uncounted(const In* in, std::size_t rows, Out* out,
                              std::size_t* answered) const noexcept;
};

namespace ouro {

ouro_model load_model(std::string_view file, const ouro_options& options);

}  // namespace ouro
