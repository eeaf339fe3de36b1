// The entries of an index's bundle, in and out. docs/applications/index.md describes each.
#pragma once

#include <string>

#include "common/loading.h"
#include "ouroboros_index.h"
#include "stage.h"

namespace ouro::index {

const char* name_of(ouro_key_type type);

// The numbers are in range. Nothing is proved.
struct Contents {
  // Each throws ouroboros::Error.
  static Contents read(structure::Parts parts);
  static Contents fitted(const ouro_keys& sorted, std::size_t epsilon);

  std::string spec_text() const;
  std::string bundle() const;

  ouro_key_type type = OURO_KEY_UINT64;
  std::size_t key_count = 0;
  Stage router, second;  // Texts have no router,
  Nodes nodes;           // and numbers no nodes.
  std::string notes, digest;
};

}  // namespace ouro::index
