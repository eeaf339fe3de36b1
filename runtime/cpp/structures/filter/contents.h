// The entries of a filter's bundle, in and out. docs/applications/filter.md describes each.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/loading.h"
#include "keys.h"

namespace ouro::filter {

constexpr std::uint32_t kMillion = 1'000'000;

// The shapes fit together and the numbers are in range. Nothing is proved.
struct Contents {
  explicit Contents(structure::Parts parts);  // Throws ouroboros::Error.

  std::string bundle() const;

  bool learned() const { return !model.empty(); }
  std::size_t width() const { return kind == Kind::kUint64 ? 0 : names.size(); }

  Kind kind = Kind::kColumns;
  std::string kind_name, joined_names, notes, digest;
  std::vector<std::string> names;

  std::vector<double> fpr, box, edges, weights;
  std::vector<std::uint64_t> seed, front, backup, inserted, cells;
  std::vector<std::uint32_t> probes, passes, bins;
  std::vector<std::uint8_t> whole, model;
};

// As a JSON string in ASCII.
std::string json_string(const std::string& utf8);

}  // namespace ouro::filter
