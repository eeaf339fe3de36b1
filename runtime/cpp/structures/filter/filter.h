// A checked filter. A query is a key if the front filter has it and then the network passes it or
// the backup has it; or if it was inserted. The front filter turns most absent keys away, so the
// network seldom runs for them.
#pragma once

#include <algorithm>
#include <cfenv>
#include <string>
#include <string_view>

#include "bloom.h"
#include "contents.h"
#include "inserted.h"
#include "keys.h"
#include "scorer.h"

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

  // `keys` and `options` may be null.
  ouro_filter(ouro::filter::Contents contents, const ouro_filter_keys* keys,
              const ouro_options* options);

  // `numbers` are the query's columns or features, and `integer` is a uint64 query.
  bool contains(Hash hash, const double* numbers, std::uint64_t integer) const noexcept {
    const bool found = (front.has(hash) && behind_front(hash, numbers, integer)) ||
                       (!inserted.empty() && inserted.has(hash));
    return found && !ouro::filter::has_nan(numbers, width);
  }
  void query(const ouro_filter_keys& queries, std::uint8_t* answers) const noexcept;

  void insert(const ouro_filter_keys& keys);
  // `checked` also confirms that `source` is this filter's own bundle.
  std::string bundle(std::string_view source, bool checked) const;

  double proved_share() const noexcept;
  double rate_if_passing(double share) const noexcept;
  std::size_t bytes() const noexcept;

  ouro::filter::Kind kind;
  bool keys_checked;
  std::uint8_t cell_shift = 0;
  std::uint32_t passes = ouro::filter::kMillion;
  std::size_t width;
  std::uint64_t seed;
  Hash start;  // Of the hash of a row or a uint64.
  std::uint64_t first_cell = 0;
  ouro::filter::Bloom front, backup;
  ouro::filter::Scorer scorer;
  ouro::filter::Inserted inserted;
  const char* kernel_name;
  std::string spec_text, digest, notes;

 private:
  // A uint64 key's one feature, found in integers. Outside the cells it is outside the box.
  double cell_of(std::uint64_t key) const noexcept {
    const std::uint64_t cell = std::min<std::uint64_t>((key >> cell_shift) - first_cell, 1 << 24);
    return static_cast<std::int32_t>(cell);
  }

  bool behind_front(Hash hash, const double* numbers, std::uint64_t integer) const noexcept;
  bool network_passes(const double* numbers, std::uint64_t integer) const noexcept;
  bool surely_contains(Hash hash, const ouro_filter_keys& keys, std::size_t at) const noexcept;
  void confirm_usable(const ouro_filter_keys& keys) const;
  void confirm_all(const ouro_filter_keys& keys) const;
};
