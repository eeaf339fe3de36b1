// The entries of a filter's bundle, in and out. docs/applications/filter.md describes each.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/loading.h"
#include "hashed.h"
#include "keys.h"

namespace ouro::filter {

constexpr std::uint32_t kMillion = 1'000'000;
constexpr std::size_t kMaxColumns = 4096;

// The shapes fit together and the numbers are in range, but for those of a table and its sample,
// which `proved_table` confirms. Nothing is proved. Methods throw ouroboros::Error.
struct Contents {
  Contents() = default;  // For a writer.
  explicit Contents(structure::Parts parts);

  void name_keys(const std::string& kind_of_key, const std::string& names_in_lines);
  std::string bundle() const;

  bool learned() const { return !model.empty() || !table.empty(); }
  std::size_t width() const { return kind == Kind::kUint64 ? 0 : names.size(); }
  // Then the share that it states of its table is not checked.
  bool withholds_sample() const {
    return !table.empty() && sample_numbers.empty() && sample_words.empty() && sample_bytes.empty();
  }
  std::size_t sample_count() const {
    return kind == Kind::kColumns ? sample_numbers.size() / names.size() : sample_words.size();
  }

  Kind kind = Kind::kColumns;
  std::string joined_names, notes, digest;
  std::vector<std::string> names;

  Stored front, backup;
  std::vector<double> fpr;
  std::vector<std::uint64_t> seed, inserted;
  std::vector<std::uint32_t> passes;

  // A network, and the distribution of its queries.
  std::vector<double> box, edges, weights;
  std::vector<std::uint64_t> cells;
  std::vector<std::uint32_t> bins;
  std::vector<std::uint8_t> whole, model;

  // Or a table, and its sample of queries.
  std::vector<double> origins, threshold, sample_numbers;
  std::vector<std::uint64_t> sample_words;
  std::vector<std::uint32_t> run;
  std::vector<std::uint8_t> table, shifts, sample_bytes;
};

Kind kind_named(const std::string& name);
const char* name_of(Kind kind) noexcept;

// Throws OURO_ERROR_FORMAT unless it holds.
void demand(bool holds, const char* what);

}  // namespace ouro::filter
