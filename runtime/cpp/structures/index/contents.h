// The entries of an index's bundle, in and out.
//
// The metadata has `kind` = `index`, and as `spec` the text that a host may require. All tensors
// have one dimension. An index of texts has no first stage: `stage.2` holds the stages of its
// nodes, one after another. Only it has the last four tensors, which stage.h describes.
//
//   key_count         U64
//   stage.1.epsilon   U32  The first stage's bound.
//   stage.N.last      U64  For N = 1 and 2. The final one is 2^64 - 1.
//   stage.N.top       I32
//   stage.N.slope     U32  Below 2^26.
//   stage.N.shift     U8   Below 64.
//   node.segment      U32  In rising order, after 0 for the root.
//   node.count        U32
//   node.skip         U32
//   node.skipped      U8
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
