// The small parts that all specs are read from.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "bundle/json.h"
#include "error.h"
#include "spec/claim.h"

namespace ouro {

class Reader {
 protected:
  static constexpr std::size_t kMaxClaimsInClause = 4096;

  explicit Reader(Json& json) : json_(json) {}

  void need(bool condition, const char* otherwise) const {
    if (!condition) json_.fail(otherwise);
  }

  static void within(std::size_t count, std::size_t limit, const char* what) {
    if (count > limit) throw Error(OURO_ERROR_LIMIT, "more than " + std::to_string(limit) + what);
  }

  std::string printable() {
    std::string text = json_.string();
    for (const char c : text)
      need(static_cast<unsigned char>(c) >= ' ', "a name holds a control character");
    return text;
  }

  Decimal decimal() {
    const std::optional<Decimal> value = Decimal::parse(json_.number());
    if (!value) json_.fail("expected a number of at most 200 digits, from 1e-100 up to 1e100");
    return *value;
  }

  Range ends() {
    Range range;
    range.low = decimal();
    json_.expect(',');
    range.high = decimal();
    need(range.low <= range.high, "a range is empty");
    return range;
  }

  Range range() {
    json_.expect('[');
    Range range = ends();
    json_.expect(']');
    return range;
  }

  // The rest of a claim, after its terms.
  Claim compared(std::vector<Term> terms) {
    Claim claim{std::move(terms), {}};
    const std::string op = json_.next("op").string();
    need(op == "<" || op == "<=" || op == ">" || op == ">=", "unknown comparison");
    json_.next("bound");
    claim.bound = decimal();
    json_.expect('}');
    claim.strict = op.size() == 1;
    claim.mirrored = op.front() == '<';
    if (claim.mirrored) {
      for (Term& term : claim.terms) term.coefficient = -term.coefficient;
      claim.bound = -claim.bound;
    }
    return claim;
  }

  template <class ReadClaim>
  std::vector<Clause> clauses(ReadClaim read_claim) {
    std::vector<Clause> found;
    json_.next("then").array([&] {
      Clause& clause = found.emplace_back();
      json_.array([&] {
        clause.push_back(read_claim());
        within(clause.size(), kMaxClaimsInClause, " alternatives in a claim");
      });
      need(!clause.empty(), "a claim is empty");
    });
    return found;
  }

  Json& json_;
};

}  // namespace ouro
