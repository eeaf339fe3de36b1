#include "sample.h"

#include <algorithm>
#include <cmath>
#include <string>

namespace ouro::filter {
namespace {

Table table_of(const Contents& all) {
  const std::size_t inputs = all.names.size();
  Table table;
  Features& features = table.features;
  for (features.slot_bits = 1; features.slot_bits < Features::kMaxSlotBits; ++features.slot_bits) {
    if (all.table.size() == std::size_t{1} << features.slot_bits) break;
  }
  demand(all.table.size() == std::size_t{1} << features.slot_bits,
         "'table.weights' must hold a power of two of numbers, from 2 to 2^24");
  const auto is_run = [&](std::uint32_t run) {
    return all.kind == Kind::kBytes && run >= Features::kLeastRun && run <= Features::kMaxRun;
  };
  demand(all.run.size() == 1 && (all.run[0] == 0 || is_run(all.run[0])),
         "'table.run' must be one number: 2 to 4 for runs of bytes, and otherwise 0");
  const auto usable = [](double origin) {
    return std::isfinite(origin) && std::abs(origin) >= Features::kLeastOrigin;
  };
  demand(
      inputs <= kMaxInputs && all.origins.size() == all.width() &&
          std::all_of(all.origins.begin(), all.origins.end(), usable),
      "'table.origins' must hold a number of at least 2^-900 in size for each of 0 to 8 columns");
  demand(all.shifts.size() <= Features::kMaxGrids * inputs &&
             (inputs == 0 || all.shifts.size() % inputs == 0) &&
             std::all_of(all.shifts.begin(), all.shifts.end(), [](int by) { return by < 64; }),
         "'table.shifts' must hold a number below 64 for each input of at most 16 grids");
  demand(all.threshold.size() == 1 && std::abs(all.threshold[0]) < 0x1p53 &&
             all.threshold[0] == std::floor(all.threshold[0]),
         "'table.threshold' must be one whole number");
  features.run = all.run[0];
  features.origins = all.origins;
  features.shifts = all.shifts;
  table.weights.reserve(all.table.size());
  for (const int weight : all.table)
    table.weights.push_back(static_cast<std::int8_t>(weight - 128));
  table.threshold = static_cast<std::int64_t>(all.threshold[0]);
  return table;
}

// `offsets` receives what the result points to.
ouro_filter_keys sample_of(const Contents& all, std::vector<std::size_t>& offsets) {
  const std::size_t count = all.sample_count();
  const bool is_bytes = all.kind == Kind::kBytes;
  demand(count > 0 && all.sample_numbers.size() == count * all.width() &&
             all.sample_words.size() == (all.kind == Kind::kColumns ? 0 : count) &&
             all.sample_bytes.size() == (is_bytes ? all.sample_words.back() : 0),
         "the sample's tensors do not fit together");
  ouro_filter_keys sample{count, all.width(), all.sample_numbers.data(), nullptr, nullptr, nullptr};
  if (all.kind == Kind::kUint64) sample.integers = all.sample_words.data();
  if (is_bytes) {
    offsets.assign(1, 0);
    offsets.insert(offsets.end(), all.sample_words.begin(), all.sample_words.end());
    sample.bytes = all.sample_bytes.data();
    sample.offsets = offsets.data();
  }
  demand(fault_in(sample, all.kind, all.width()) == nullptr, "the ends of the sample's texts fall");
  demand(!has_nan(sample.numbers, all.sample_numbers.size()), "the sample holds a NaN");
  return sample;
}

}  // namespace

std::unique_ptr<const Table> proved_table(const Contents& contents) {
  auto table = std::make_unique<const Table>(table_of(contents));
  if (contents.withholds_sample()) return table;
  std::vector<std::size_t> offsets;
  const ouro_filter_keys sample = sample_of(contents, offsets);
  std::uint64_t passed = 0;
  for (std::size_t at = 0; at < sample.count; ++at) passed += table->passes(key_at(sample, at));
  // passed / count <= passes / 10^6, in integers.
  if (Wide{passed} * kMillion > Wide{sample.count} * contents.passes[0]) {
    structure::fail(OURO_ERROR_PROOF, "the filter's table passes " + std::to_string(passed) +
                                          " of its " + std::to_string(sample.count) +
                                          " queries, which is more than it states");
  }
  return table;
}

}  // namespace ouro::filter
