#include "plain.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "contents.h"
#include "filling.h"

namespace ouro::filter {
namespace {

using structure::fail;

constexpr std::uint64_t kMaxCapacity = 2'000'000'000;

std::string usual_names(Kind kind, std::size_t width) {
  if (kind == Kind::kUint64) return "key";
  if (width > kMaxColumns) fail(OURO_ERROR_ARGUMENT, "more than 4096 columns");
  std::string names;
  for (std::size_t i = 0; i < width; ++i) names += (i == 0 ? "x" : "\nx") + std::to_string(i);
  return names;
}

// What json_string can write: each lead byte has its continuation bytes, and no others stand alone.
bool is_utf8(const std::string& text) {
  int awaited = 0;
  for (const char letter : text) {
    const int code = static_cast<unsigned char>(letter);
    if (((code & 0xC0) == 0x80) != (awaited > 0) || code > 0xF4 || (code & 0xFE) == 0xC0) {
      return false;
    }
    awaited = awaited > 0 ? awaited - 1 : (code >= 0xC0) + (code >= 0xE0) + (code >= 0xF0);
  }
  return awaited == 0;
}

}  // namespace

std::string plain_bundle(const ouro_filter_keys& keys, const ouro_filter_settings& settings) {
  if (!(settings.fpr >= 1e-9 && settings.fpr <= 0.5)) {
    fail(OURO_ERROR_ARGUMENT, "fpr, a share such as 0.01, must be from 1e-9 to 0.5");
  }
  if (settings.capacity > kMaxCapacity) {
    fail(OURO_ERROR_ARGUMENT, "the capacity must be at most 2,000,000,000");
  }
  if (settings.kind == nullptr) fail(OURO_ERROR_ARGUMENT, "the kind of key is null");
  Contents contents;
  try {
    contents.name_keys(settings.kind, settings.names != nullptr
                                          ? settings.names
                                          : usual_names(kind_named(settings.kind), keys.width));
    demand(is_utf8(contents.joined_names), "the names are not UTF-8");
  } catch (const ouroboros::Error& fault) {
    fail(OURO_ERROR_ARGUMENT, fault.what());
  }
  if (const char* fault = fault_in(keys, contents.kind, contents.width())) {
    fail(OURO_ERROR_ARGUMENT, fault);
  }
  std::vector<Hash> hashes(keys.count);
  hash_keys(keys, contents.kind, settings.seed, 0, keys.count, hashes.data());
  contents.notes = "{}";
  contents.fpr = {settings.fpr, settings.fpr};
  contents.seed = {settings.seed};
  contents.front = plain_set(std::move(hashes), settings.fpr, settings.capacity);
  return contents.bundle();
}

}  // namespace ouro::filter
