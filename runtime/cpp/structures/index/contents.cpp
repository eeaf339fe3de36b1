#include "contents.h"

#include <algorithm>
#include <charconv>

#include "common/writing.h"
#include "fit.h"

namespace ouro::index {
namespace {

using structure::fail;
using structure::Parts;
using structure::Writer;

constexpr std::string_view kSpecHead = R"({"kind":"index","epsilon":)";

void read_spec(std::string spec, Contents& into) {
  spec.resize(spec.find_last_not_of(" \r\n") + 1);
  std::from_chars(spec.data() + std::min(kSpecHead.size(), spec.size()), spec.data() + spec.size(),
                  into.second.epsilon);
  for (const ouro_key_type type :
       {OURO_KEY_UINT64, OURO_KEY_INT64, OURO_KEY_FLOAT64, OURO_KEY_BYTES}) {
    into.type = type;
    if (into.spec_text() == spec) return;
  }
  fail(OURO_ERROR_FORMAT,
       "the spec of an index must read " + std::string(kSpecHead) + "N}, or name its keys after N");
}

Stage read_stage(Parts& parts, const std::string& name, std::size_t epsilon) {
  Stage stage{parts.vector<Key>(name + ".last"), {}, epsilon};
  const auto tops = parts.vector<std::int32_t>(name + ".top");
  const auto slopes = parts.vector<std::uint32_t>(name + ".slope");
  const auto shifts = parts.vector<std::uint8_t>(name + ".shift");
  const std::size_t count = stage.last.size();
  if (tops.size() != count || slopes.size() != count || shifts.size() != count) {
    fail(OURO_ERROR_FORMAT, name + ": its tensors differ in length");
  }
  if (epsilon > kMaxEpsilon) fail(OURO_ERROR_LIMIT, name + ": epsilon is above 2^20");
  stage.segments.reserve(count);
  for (std::size_t k = 0; k < count; ++k) {
    if (slopes[k] > kMaxSlope || shifts[k] > 63) {
      fail(OURO_ERROR_FORMAT, name + ": a slope or a shift is out of range");
    }
    stage.segments.push_back({tops[k], slopes[k] << kShiftBits | shifts[k]});
  }
  return stage;
}

void write_stage(const Stage& stage, const std::string& name, Writer& writer,
                 std::vector<std::uint8_t>& shifts) {
  std::vector<std::int32_t> tops;
  std::vector<std::uint32_t> slopes;
  for (const Segment& segment : stage.segments) {
    tops.push_back(segment.top);
    slopes.push_back(segment.form >> kShiftBits);
    shifts.push_back(static_cast<std::uint8_t>(segment.shift()));
  }
  std::vector<Key> last = stage.last;
  last.resize(tops.size());  // Without any padding.
  writer.add(name + ".last", last);
  writer.add(name + ".top", tops);
  writer.add(name + ".slope", slopes);
}

}  // namespace

const char* name_of(ouro_key_type type) {
  constexpr const char* kNames[] = {"uint64", "int64", "float64", "bytes"};
  return kNames[type];
}

std::string Contents::spec_text() const {
  const std::string keys =
      type == OURO_KEY_UINT64 ? "" : R"(,"keys":")" + std::string(name_of(type)) + '"';
  return std::string(kSpecHead) + std::to_string(second.epsilon) + keys + "}";
}

Contents Contents::read(Parts parts) {
  Contents found;
  read_spec(parts.text("spec"), found);
  const auto count = parts.scalar<std::uint64_t>("key_count");
  if (count > kMaxKeys) fail(OURO_ERROR_LIMIT, "more than 2,000,000,000 keys");
  found.key_count = static_cast<std::size_t>(count);
  if (found.type == OURO_KEY_BYTES) {
    found.nodes = {
        parts.vector<std::uint32_t>("node.segment"), parts.vector<std::uint32_t>("node.count"),
        parts.vector<std::uint32_t>("node.skip"), parts.vector<std::uint8_t>("node.skipped")};
  } else {
    found.router = read_stage(parts, "stage.1", parts.scalar<std::uint32_t>("stage.1.epsilon"));
  }
  found.second = read_stage(parts, "stage.2", found.second.epsilon);
  found.notes = parts.text("notes");
  found.digest = parts.digest();
  parts.finish();
  return found;
}

Contents Contents::fitted(const ouro_keys& sorted, std::size_t epsilon) {
  Contents made;
  made.type = sorted.type;
  made.key_count = sorted.count;
  if (sorted.type == OURO_KEY_BYTES) {
    made.second =
        fit_texts(static_cast<const ouro_bytes*>(sorted.data), sorted.count, epsilon, made.nodes);
  } else {
    made.second = fit(Numbers(sorted), epsilon);
    made.router = fit_router(made.second);
  }
  made.notes = R"({"weights":"spline","segments":)" + std::to_string(made.second.last.size()) + "}";
  return made;
}

std::string Contents::bundle() const {
  Writer writer("index");
  writer.add("notes", notes);
  writer.add("spec", spec_text());
  writer.add("key_count", std::vector<std::uint64_t>{key_count});
  std::vector<std::uint8_t> first_shifts, second_shifts;
  write_stage(second, "stage.2", writer, second_shifts);
  if (type == OURO_KEY_BYTES) {
    writer.add("node.segment", nodes.segment);
    writer.add("node.count", nodes.count);
    writer.add("node.skip", nodes.skip);
    writer.add("node.skipped", nodes.skipped);
  } else {
    write_stage(router, "stage.1", writer, first_shifts);
    writer.add("stage.1.epsilon", std::vector{static_cast<std::uint32_t>(router.epsilon)});
    writer.add("stage.1.shift", first_shifts);
  }
  writer.add("stage.2.shift", second_shifts);
  return writer.finish();
}

}  // namespace ouro::index
