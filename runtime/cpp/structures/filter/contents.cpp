#include "contents.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>
#include <sstream>
#include <string_view>
#include <type_traits>

#include "common/writing.h"

namespace ouro::filter {
namespace {

using structure::fail;

constexpr double kMaxCell = 0x1p24;

// 'probes' is short in a bundle that has only Bloom filters and perhaps a network. Then the tensors
// of a table are left out. It is long if it also gives both filters' layouts.
constexpr std::size_t kShortProbes = 2, kLongProbes = 8;

// Widest elements first, which keeps all of them aligned in the file.
template <class Self, class Probes, class Visit>
void for_each_tensor(Self& self, Probes& probes, Visit visit) {
  const auto if_long = [&](const char* name, auto& values) {
    if (probes.size() == kLongProbes) visit(name, values);
  };
  visit("fpr", self.fpr);
  visit("seed", self.seed);
  visit("front.bits", self.front.words);
  visit("backup.bits", self.backup.words);
  visit("inserted.bits", self.inserted);
  visit("box", self.box);
  visit("cells", self.cells);
  visit("histogram.edges", self.edges);
  visit("histogram.weights", self.weights);
  if_long("table.origins", self.origins);
  if_long("table.threshold", self.threshold);
  if_long("sample.numbers", self.sample_numbers);
  if_long("sample.words", self.sample_words);
  visit("histogram.bins", self.bins);
  visit("probes", probes);
  visit("passes", self.passes);
  if_long("table.run", self.run);
  visit("whole", self.whole);
  visit("model", self.model);
  if_long("table.weights", self.table);
  if_long("table.shifts", self.shifts);
  if_long("sample.bytes", self.sample_bytes);
}

// The entries of a long 'probes'.
template <class Self>
auto numbers_in_probes(Self& self) {
  return std::array{&self.front.probes,        &self.backup.probes, &self.front.layout,
                    &self.front.segment_bits,  &self.front.attempt, &self.backup.layout,
                    &self.backup.segment_bits, &self.backup.attempt};
}

std::vector<std::string> split_names(const std::string& joined) {
  std::vector<std::string> names;
  std::istringstream lines(joined);
  for (std::string name; std::getline(lines, name);) {
    const auto is_control = [](unsigned char letter) { return letter < ' '; };
    demand(!name.empty() && std::none_of(name.begin(), name.end(), is_control),
           "a name is empty, or holds a control character");
    if (names.size() == kMaxColumns) fail(OURO_ERROR_LIMIT, "more than 4096 columns");
    names.push_back(name);
  }
  demand(std::set(names.begin(), names.end()).size() == names.size(), "a name is repeated");
  return names;
}

void confirm_hashed_parts(const Contents& all) {
  demand(all.fpr.size() == 2 && all.fpr[0] >= 1e-9 && all.fpr[0] <= 0.5 &&
             all.fpr[0] <= all.fpr[1] && all.fpr[1] <= 1,
         "'fpr' must be a rate from 1e-9 to 0.5, and a rate near keys from that to 1");
  demand(all.seed.size() == 1, "'seed' must hold one number");
  for (const Stored* part : {&all.front, &all.backup}) {
    if (const char* fault = part->fault()) fail(OURO_ERROR_FORMAT, fault);
  }
}

// The runtime reads the ends, edges and weights again as a spec, and refuses those that make none.
void confirm_distribution(const Contents& all) {
  const std::size_t inputs = all.names.size();
  demand(all.box.size() == 2 * inputs && all.whole.size() == inputs && all.bins.size() == inputs,
         "'box', 'whole' and 'histogram.bins' must fit the names");
  demand(std::all_of(all.whole.begin(), all.whole.end(), [](int flag) { return flag <= 1; }),
         "'whole' must hold 0 or 1");
  std::uint64_t edges = 0;
  for (const std::uint64_t bins : all.bins) edges += bins + (bins != 0);
  demand(edges == all.edges.size() && (edges == 0) == all.weights.empty(),
         "the histogram's tensors do not fit together");
  if (all.kind != Kind::kUint64) return demand(all.cells.empty(), "'cells' is for uint64 keys");
  demand(all.cells.size() == 2 && all.cells[1] < 64 && all.whole[0] == 1 && all.box[0] == 0 &&
             all.box[1] >= 0 && all.box[1] < kMaxCell,
         "the box of uint64 keys must be whole cells, from 0 to below 2^24");
  const std::uint64_t last = UINT64_MAX >> all.cells[1];
  demand(all.cells[0] <= last && static_cast<std::uint64_t>(all.box[1]) <= last - all.cells[0],
         "the cells reach past the largest key");
}

}  // namespace

void demand(bool holds, const char* what) {
  if (!holds) fail(OURO_ERROR_FORMAT, what);
}

const char* name_of(Kind kind) noexcept {
  if (kind == Kind::kColumns) return "columns";
  return kind == Kind::kUint64 ? "uint64" : "bytes";
}

Kind kind_named(const std::string& name) {
  for (const Kind kind : {Kind::kColumns, Kind::kUint64, Kind::kBytes}) {
    if (name == name_of(kind)) return kind;
  }
  fail(OURO_ERROR_FORMAT, "the kind of key must be columns, uint64 or bytes");
}

Contents::Contents(structure::Parts parts) : notes(parts.text("notes")), digest(parts.digest()) {
  const std::string kind_name = parts.text("keys");
  name_keys(kind_name, parts.text("names"));
  std::vector<std::uint32_t> probes = parts.vector<std::uint32_t>("probes");
  demand(probes.size() == kShortProbes || probes.size() == kLongProbes,
         "'probes' must hold two numbers or eight");
  for_each_tensor(*this, probes, [&](const char* name, auto& values) {
    if (std::string_view(name) == "probes") return;
    values = parts.vector<typename std::decay_t<decltype(values)>::value_type>(name);
  });
  parts.finish();
  for (std::size_t k = 0; k < probes.size(); ++k) *numbers_in_probes(*this)[k] = probes[k];
  confirm_hashed_parts(*this);
  demand(learned() || (backup.words.empty() && passes.empty()),
         "a filter with no model has no backup and no share");
  demand(!learned() || (passes.size() == 1 && passes[0] < kMillion),
         "'passes' must be one number below a million");
  demand(model.empty() || table.empty(), "a filter has a network or a table, not both");
  if (!model.empty()) confirm_distribution(*this);
  demand(!model.empty() || (box.empty() && cells.empty() && edges.empty() && weights.empty() &&
                            bins.empty() && whole.empty()),
         "a filter with no network has no distribution");
  demand(!table.empty() || (origins.empty() && threshold.empty() && run.empty() && shifts.empty() &&
                            sample_numbers.empty() && sample_words.empty() && sample_bytes.empty()),
         "a filter with no table has no features and no sample");
}

void Contents::name_keys(const std::string& kind_of_key, const std::string& names_in_lines) {
  kind = kind_named(kind_of_key);
  joined_names = names_in_lines;
  names = split_names(joined_names);
  demand(kind == Kind::kBytes || (kind == Kind::kUint64 ? names.size() == 1 : !names.empty()),
         "the number of names does not suit the kind of key");
}

std::string Contents::bundle() const {
  structure::Writer writer("filter");
  writer.add("notes", notes);
  writer.add("keys", std::string(name_of(kind)));
  writer.add("names", joined_names);
  std::vector<std::uint32_t> probes;
  for (const std::uint32_t* number : numbers_in_probes(*this)) probes.push_back(*number);
  if (front.layout == Stored::kBloom && backup.layout == Stored::kBloom && table.empty()) {
    probes.resize(kShortProbes);
  }
  for_each_tensor(*this, probes,
                  [&](const char* name, const auto& values) { writer.add(name, values); });
  return writer.finish();
}

}  // namespace ouro::filter
