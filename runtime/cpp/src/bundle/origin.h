// Whether a bundle is one that its host expects: by who signed it, and by its digest.
//
// A signed header starts with exactly {"__metadata__":{"signatures":" and then has 1 to 16
// signatures, a quote and a comma. Each is 192 lower-case hexadecimal digits: an Ed25519 public
// key, and its signature of the ASCII text "ouroboros bundle sha256:" followed by the digest.
// Taking that entry out, and its length from the header's, gives the file as it was before. A
// bundle of any kind or version may be signed.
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
