// Loading: the only way from bytes to something that answers.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "backend/backend.h"
#include "box_union.h"
#include "bundle/bundle.h"
#include "check/loading.h"
#include "infer/engine.h"
#include "intake.h"
#include "integer/engine.h"
#include "ouroboros.h"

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
  bool takes_floats_as_they_are = false;  // Then only doubles pass through the intake.

  ouro_status infer(const float* in, float* out) const noexcept {
    if (std::size_t answered = 0; backend || !takes_floats_as_they_are) {
      return infer_batch(in, 1, out, &answered);
    }
    return boxes ? boxes->infer(*engine, in, out) : engine->infer(in, out);
  }

  // For floats and for doubles.
  template <class Number>
  ouro_status infer_batch(const Number* in, std::size_t rows, float* out,
                          std::size_t* answered) const noexcept;
};

namespace ouro {

ouro_model load_model(std::string_view file, const ouro_options& options);

}  // namespace ouro
