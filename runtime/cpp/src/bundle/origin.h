// Whether a bundle is one that its host expects: by who signed it, and by its digest.
#pragma once

#include <string>

#include "bundle/container.h"
#include "ouroboros.h"

namespace ouro {

// What a signature signs. Its first words keep it from being of use for anything else.
inline std::string signed_message(const std::string& digest) {
  return "ouroboros bundle sha256:" + digest;
}

// Throws unless it meets the options `signers` and `digest`.
void confirm_origin(const Container& container, const ouro_options& options);

}  // namespace ouro
