// Whether the spec of an index or a filter implies a required one. ouroboros_parts.h has the rule.
#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "bundle/json.h"
#include "loading.h"
#include "ouroboros_parts.h"
#include "spec/decimal.h"

namespace ouro {
namespace {

std::vector<std::string> tokens_of_value(Json& json) {
  std::vector<std::string> tokens;
  int depth = 0;
  do {
    const char start = tokens.emplace_back(json.token()).front();
    depth += (start == '[' || start == '{') - (start == ']' || start == '}');
  } while (depth > 0);
  return tokens;
}

bool same_token(const std::string& a, const std::string& b) {
  if (a == b) return true;
  const std::optional<Decimal> x = Decimal::parse(a), y = Decimal::parse(b);
  return x && y && *x == *y;
}

void confirm_value(const std::string& key, Json& proved, Json& required) {
  const std::vector<std::string> has = tokens_of_value(proved), needs = tokens_of_value(required);
  if (has[0] == "null") return;
  if (std::equal(has.begin(), has.end(), needs.begin(), needs.end(), same_token)) return;
  if (key == "kind") required.fail("it is for another kind of bundle");
  const std::optional<Decimal> found = Decimal::parse(has[0]), most = Decimal::parse(needs[0]);
  if (!found) {
    throw Error(OURO_ERROR_REQUIREMENT, "the bundle is for other " + key + " than required");
  }
  if (!most) required.fail("expected a number for " + quoted(key));
  if (*most < *found) {
    throw Error(OURO_ERROR_REQUIREMENT,
                "the bundle's " + key + " is " + has[0] + ", above the required " + needs[0]);
  }
}

}  // namespace
}  // namespace ouro

extern "C" ouro_status ouro_parts_require(const char* proved, const char* required,
                                          ouro_error* error) {
  return ouro::reported(error, [&] {
    if (proved == nullptr) throw ouro::Error(OURO_ERROR_ARGUMENT, "an argument is null");
    if (required == nullptr) return;
    ouro::Json has(proved, "the bundle's spec", OURO_ERROR_FORMAT);
    ouro::Json needs(required, "the required spec", OURO_ERROR_ARGUMENT);
    has.object([&](const std::string& key) {
      ouro::confirm_value(key, has, needs.position() == 0 ? needs.first(key) : needs.next(key));
    });
    needs.expect('}');
    needs.end();
  });
}
