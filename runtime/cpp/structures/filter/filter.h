// A checked filter. A query is a key if the front filter has it and then the model passes it or the
// backup has it; or if it was inserted. The model is a network or a table. The front filter turns
// most absent keys away, so the model seldom runs for them.
#pragma once

#include <algorithm>
#include <cfenv>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "contents.h"
#include "hashed.h"
#include "inserted.h"
#include "keys.h"
#include "queries.h"
#include "scorer.h"
#include "table.h"

namespace ouro::filter {

// For everything but queries: round to nearest, keep subnormals, and then restore the host's mode.
class DefaultMode {
 public:
  DefaultMode() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultMode() { std::fesetenv(&saved_); }
  DefaultMode(const DefaultMode&) = delete;
  DefaultMode& operator=(const DefaultMode&) = delete;

 private:
  std::fenv_t saved_{};
};

}  // namespace ouro::filter

// Methods that are not noexcept throw ouroboros::Error, and need a DefaultMode.
struct ouro_filter {
  using Hash = ouro::filter::Hash;
  using Key = ouro::filter::Key;

  // `keys` and `options` may be null.
  ouro_filter(ouro::filter::Contents contents, const ouro_filter_keys* keys,
              const ouro_options* options);

  // A NaN in the key is left to the caller.
  bool contains(Hash hash, const Key& key) const noexcept {
    return (front.has(hash) &&
            (!learned() || model_passes(key) || backup.has(ouro::filter::for_stage(hash, 1)))) ||
           inserted.has(hash);
  }

  bool model_passes(const Key& key) const noexcept {
    if (table) return table->passes(key);
    if (kind != ouro::filter::Kind::kUint64) return scorer.passes(key.numbers);
    const double cell = cell_of(key.integer);
    return scorer.passes(&cell);
  }

  void insert(const ouro_filter_keys& keys);
  // `checked` also confirms that `source` is this filter's own bundle. A plain filter needs none.
  std::string bundle(std::optional<std::string_view> source, bool checked) const;

  bool learned() const noexcept { return scorer || table; }
  double stated_share() const noexcept;
  double rate_if_passing(double share) const noexcept;
  std::size_t bytes() const noexcept;

  ouro::filter::Queries queries{};
  ouro::filter::Kind kind;
  bool keys_checked;
  std::uint8_t cell_shift = 0;
  std::uint32_t passes = ouro::filter::kMillion;
  bool is_share_checked = false;
  std::size_t width;
  std::uint64_t seed;
  Hash start;  // Of the hash of a row or a uint64.
  std::uint64_t first_cell = 0;
  double fpr, near_fpr;
  ouro::filter::Hashed front, backup;
  ouro::filter::Scorer scorer;
  std::unique_ptr<const ouro::filter::Table> table;
  ouro::filter::Inserted inserted;
  const char* kernel_name;
  std::string joined_names, spec_text, digest, notes;

 private:
  // A uint64 key's one feature, found in integers. Outside the cells it is outside the box.
  double cell_of(std::uint64_t key) const noexcept {
    const std::uint64_t cell = std::min<std::uint64_t>((key >> cell_shift) - first_cell, 1 << 24);
    return static_cast<std::int32_t>(cell);
  }

  bool surely_contains(Hash hash, const Key& key) const noexcept;
  ouro::filter::Contents plain_contents() const;
  void confirm_usable(const ouro_filter_keys& keys) const;
  void confirm_all(const ouro_filter_keys& keys) const;
};
