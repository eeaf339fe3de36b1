// The entries of a filter's bundle, in and out.
//
// The metadata has `kind` = `filter`; `keys`, which is `columns`, `uint64` or `bytes`; and `names`,
// one a line. All tensors are present, have one dimension, and may be empty. A plain filter fills
// only the first five. hash.h defines the layouts.
//
//   fpr               F64  `fpr`, and the cap near keys.
//   seed              U64
//   probes            U32  Those of the front and of the backup; then the layout, segment bits and
//                          attempt of each in turn. If it has only the first two, both are Bloom
//                          filters, and the tensors `table.*` and `sample.*` are absent.
//   front.bits        U64  Bit b is bit b mod 64 of word b / 64.
//   inserted.bits     U64  Bloom filters, in turn. The first has a quarter of the front's and
//                          backup's words, at least 64, and the fewest probes k with 20 / 2^k <=
//                          `fpr`. Each later one has twice the words and one more probe. None is
//                          more than half full.
//   backup.bits       U64
//   passes            U32  The share that the model passes, in millionths.
//   model             U8   A float32 bundle with ReLU layers and the output `score`. A query passes
//                          above 0. The spec that it must imply comes from the next six tensors.
//   box               F64  Both ends of each input.
//   whole             U8   Whether each is an integer.
//   cells             U64  For uint64 keys, `first` and `shift`: the input is (key >> shift) -
//   first. histogram.bins    U32  Along each input, or 0. histogram.edges   F64  In the order of
//   the inputs, as are histogram.weights. table.weights     U8   A power of two of weights, each
//   plus 128. table.threshold   F64  A whole number. table.run         U32  The bytes in a run,
//   from 2 to 4; or 0. table.origins     F64  One for each column, at least 2^-900 in size.
//   table.shifts      U8   For each grid, a shift for each input.
//   sample.numbers    F64  The rows of the stated queries. These three are empty if it is withheld.
//   sample.words      U64  Their uint64 values, or where each text ends.
//   sample.bytes      U8   The texts.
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
