// A model of format 1 is a chain, and has `layers` in place of `graph`. Its tensors and its
// certificate mean the same in format 2, where each of its hints is a multiplier. An index or a
// filter differs only in its version.
#include "bundle/format1.h"

#include <algorithm>

#include "bundle/json.h"
#include "error.h"

namespace ouro {

void translate_format_1(std::map<std::string, std::string>& metadata) {
  const auto version = metadata.find("version");
  if (version == metadata.end() || version->second != "1") return;
  version->second = "2";
  if (metadata.count("graph") != 0) throw Error(OURO_ERROR_FORMAT, "unknown metadata 'graph'");
  const auto layers = metadata.extract("layers");
  if (!layers) return;

  std::string nodes;
  Json json(layers.mapped(), "the list of layers", OURO_ERROR_FORMAT);
  json.array([&] {
    const std::string name = json.first("activation").string();
    json.expect('}');
    if (!std::all_of(name.begin(), name.end(), [](char c) { return c == '-' || c >= 'a'; })) {
      json.fail("unknown activation " + quoted(name));
    }
    nodes.append(nodes.empty() ? "" : ",").append(R"({"op":"dense","activation":")" + name + "\"}");
  });
  json.end();
  metadata["graph"] = "[" + nodes + "]";
}

}  // namespace ouro
