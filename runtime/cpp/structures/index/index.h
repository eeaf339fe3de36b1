// An index of any type of key, checked.
#pragma once

#include <optional>
#include <string>

#include "contents.h"
#include "numbers.h"
#include "texts.h"

struct ouro_index {
  // Throws ouroboros::Error. `keys` and `options` may be null.
  ouro_index(ouro::index::Contents contents, const ouro_keys* given, const ouro_options* options);

  std::string bundle() const;

  // These take queries of its own type, with no NaN, and all but the first need its keys.
  ouro_span window(const ouro_keys& queries, std::size_t at) const noexcept;
  void count_below(const ouro_keys& queries, std::size_t* positions) const noexcept;
  std::size_t past_equals(const ouro_keys& queries, std::size_t at,
                          std::size_t from) const noexcept;

  std::optional<ouro::index::NumberIndex> numbers;  // Either this, or the next.
  std::optional<ouro::index::TextIndex> texts;
  int searches = -1;  // The type of its keys, if they were checked.
  ouro_keys keys;
  std::size_t epsilon;
  const char* kernel_name;
  std::string spec_text, digest, notes;
};
