#include "contents.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <sstream>
#include <type_traits>

#include "bloom.h"

namespace ouro::filter {
namespace {

using structure::fail;

constexpr std::size_t kMaxColumns = 4096;
constexpr double kMaxCell = 0x1p24;

// Widest elements first, which keeps all of them aligned in the file.
template <class Self, class Visit>
void for_each_tensor(Self& self, Visit visit) {
  visit("fpr", self.fpr);
  visit("seed", self.seed);
  visit("front.bits", self.front);
  visit("backup.bits", self.backup);
  visit("inserted.bits", self.inserted);
  visit("box", self.box);
  visit("cells", self.cells);
  visit("histogram.edges", self.edges);
  visit("histogram.weights", self.weights);
  visit("histogram.bins", self.bins);
  visit("probes", self.probes);
  visit("passes", self.passes);
  visit("whole", self.whole);
  visit("model", self.model);
}

void demand(bool holds, const char* what) {
  if (!holds) fail(OURO_ERROR_FORMAT, what);
}

Kind kind_named(const std::string& name) {
  if (name == "columns") return Kind::kColumns;
  if (name == "uint64") return Kind::kUint64;
  demand(name == "bytes", "'keys' must be columns, uint64 or bytes");
  return Kind::kBytes;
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
  demand(all.probes.size() == 2 && std::max(all.probes[0], all.probes[1]) <= kMaxProbes,
         "'probes' must hold two numbers, each at most 128");
  demand(all.front.empty() == (all.probes[0] == 0) && all.backup.empty() == (all.probes[1] == 0),
         "a Bloom filter must have both bits and probes, or neither");
}

// The runtime reads the ends, edges and weights again as a spec, and refuses those that make none.
void confirm_distribution(const Contents& all) {
  const std::size_t inputs = all.names.size();
  demand(all.passes.size() == 1 && all.passes[0] < kMillion,
         "'passes' must be one number below a million");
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

Contents::Contents(structure::Parts parts)
    : kind_name(parts.text("keys")), joined_names(parts.text("names")), notes(parts.text("notes")) {
  for_each_tensor(*this, [&](const char* name, auto& values) {
    values = parts.vector<typename std::decay_t<decltype(values)>::value_type>(name);
  });
  parts.finish();
  digest = parts.digest();
  kind = kind_named(kind_name);
  names = split_names(joined_names);
  demand(kind == Kind::kBytes || (kind == Kind::kUint64 ? names.size() == 1 : !names.empty()),
         "the number of names does not suit the kind of key");
  confirm_hashed_parts(*this);
  if (learned()) confirm_distribution(*this);
  demand(learned() || (backup.empty() && box.empty() && cells.empty() && edges.empty() &&
                       weights.empty() && bins.empty() && passes.empty() && whole.empty()),
         "a filter with no model has no backup and no distribution");
}

std::string Contents::bundle() const {
  const std::string head = R"({"__metadata__":{"sha256":")";
  const std::string no_digest(OURO_DIGEST_DIGITS, '0');
  std::string header = head + no_digest + R"(","format":"ouroboros","version":"1","kind":"filter")";
  header += R"(,"notes":)" + json_string(notes) + R"(,"keys":)" + json_string(kind_name) +
            R"(,"names":)" + json_string(joined_names) + "}";
  std::string data;
  for_each_tensor(*this, [&](const std::string& name, const auto& values) {
    using Element = typename std::decay_t<decltype(values)>::value_type;
    header += ",\"" + name + R"(":{"dtype":")" + (std::is_integral_v<Element> ? "U" : "F") +
              std::to_string(8 * sizeof(Element)) + R"(","shape":[)" +
              std::to_string(values.size()) + R"(],"data_offsets":[)" + std::to_string(data.size());
    if (!values.empty()) {
      data.append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(Element));
    }
    header += "," + std::to_string(data.size()) + "]}";
  });
  header += "}";
  header.resize((header.size() + 7) / 8 * 8, ' ');

  const std::uint64_t length = header.size();
  std::string file = std::string(reinterpret_cast<const char*>(&length), sizeof length) + header;
  file += data;
  ouroboros::detail::call(ouro_parts_digest, file.data(), file.size(),
                          &file[sizeof length + head.size()]);
  return file;
}

// The runtime's reader gives well-formed UTF-8.
std::string json_string(const std::string& utf8) {
  std::string text = "\"";
  const auto escape = [&](std::uint32_t unit) {
    text += "\\u";
    for (int shift = 12; shift >= 0; shift -= 4) text += "0123456789abcdef"[unit >> shift & 15];
  };
  for (std::size_t at = 0; at < utf8.size();) {
    std::uint32_t code = static_cast<unsigned char>(utf8[at++]);
    int more = (code >= 0xC0) + (code >= 0xE0) + (code >= 0xF0);
    if (more > 0) code &= 0x3FU >> more;
    for (; more > 0; --more) code = code << 6 | (static_cast<unsigned char>(utf8.at(at++)) & 0x3FU);
    if (code >= 0x10000) {
      escape(0xD800 + ((code - 0x10000) >> 10));
      escape(0xDC00 + (code & 0x3FF));
    } else if (code < ' ' || code > '~') {
      escape(code);
    } else {
      if (code == '"' || code == '\\') text += '\\';
      text += static_cast<char>(code);
    }
  }
  return text + "\"";
}

}  // namespace ouro::filter
