// From a file to an accepted model: the steps that `ouro_load` and `ouro-check` share. Fields of
// `options` that are zero take their defaults. Use them in the default floating-point mode.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "bundle/bundle.h"
#include "check/work.h"
#include "ouroboros.h"

namespace ouro {

std::string read_file(const char* path, const ouro_options& options);

// Of any kind. Its size, its digest and its origin are confirmed before any of its parts is read.
Container open_bundle(std::string_view file, const ouro_options& options);

// A bundle that is well formed, and what its host requires of it.
struct Offer {
  Offer(std::string_view file, const ouro_options& options);

  // Throws unless it meets the requirement and its proof holds. Returns as `check_certificate`.
  // The samples of a requirement are left to whoever can run the model.
  std::vector<double> check(bool any_order);

  std::optional<SpecSet> required;
  Bundle bundle;
  Work work;
};

}  // namespace ouro
