// The claim of monotonicity and of sensitivity: from one run to the next, a sum of multiples of
// outputs falls by at most a tolerance.
#pragma once

#include <optional>
#include <vector>

#include "spec/spec.h"

namespace ouro {

struct Order {
  std::vector<Term> sum;
  Interval tolerance;
};

// Nothing, if the spec has any other claims.
inline std::optional<Order> order_of(const Spec& spec, const SpecSet& set) {
  const std::vector<Clause>& then = spec.claims.then;
  if (!spec.two_runs || spec.names_inputs || !spec.claims.class_in.empty() || then.size() != 1 ||
      then[0].size() != 1) {
    return std::nullopt;
  }
  const auto& [terms, bound, strict, mirrored] = then[0][0];
  if (terms.size() % 2 != 0 || bound.sign() > 0 || strict) return std::nullopt;
  Order order{{}, (-bound).enclosure()};
  for (std::size_t k = 0, half = terms.size() / 2; k < half; ++k) {
    const Term &first = terms[k], &second = terms[half + k];
    if (second.variable != first.variable + set.variables() ||
        !(second.coefficient == -first.coefficient)) {
      return std::nullopt;
    }
    order.sum.push_back({first.variable, second.coefficient});
  }
  return order;
}

}  // namespace ouro
