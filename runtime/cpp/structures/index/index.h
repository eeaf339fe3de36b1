// Reads an index from a bundle, checks it, and lays it out for a kernel.
#pragma once

#include <string>
#include <vector>

#include "common/loading.h"
#include "ouroboros_index.h"
#include "tables.h"

struct ouro_index {
  // Throws ouroboros::Error. `keys` and `options` may be null.
  ouro_index(ouro::structure::Parts parts, const ouro::index::Key* keys, std::size_t count,
             const ouro_options* options);
  ouro_index(const ouro_index&) = delete;
  ouro_index& operator=(const ouro_index&) = delete;

  ouro::index::Tables tables{};
  ouro::index::Kernel kernel{};
  const char* kernel_name = nullptr;
  ouro::index::Stage router, second;       // With their last keys padded.
  std::vector<ouro::index::Key> few_keys;  // A padded copy, if one step would read past the host's.
  std::size_t key_count = 0;
  std::string spec_text, digest, notes;
};
