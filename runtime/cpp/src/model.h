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
#include "integer/engine.h"
#include "ouroboros.h"

// A checked bundle, and what runs the very weights that were checked.
struct ouro_model {
  ouro::Bundle bundle;
  std::vector<double> proved;  // For each spec: its tolerance, or its share of the box.
  std::uint64_t work = 0;      // What checking cost.
  std::unique_ptr<const ouro::IntegerEngine> integers;  // Either this, or the three below.
  std::optional<ouro::Engine> engine;
  std::shared_ptr<const ouro::BoxUnion> boxes;   // If the domain is no single box.
  std::unique_ptr<const ouro::Backend> backend;  // If it is not the native one.

  ouro_status infer(const float* in, float* out) const noexcept {
    if (std::size_t answered = 0; backend || !engine) return infer_batch(in, 1, out, &answered);
    return boxes ? boxes->infer(*engine, in, out) : engine->infer(in, out);
  }
  ouro_status infer_batch(const float* in, std::size_t rows, float* out,
                          std::size_t* answered) const noexcept;
};

namespace ouro {

ouro_model load_model(std::string_view file, const ouro_options& options);

}  // namespace ouro
