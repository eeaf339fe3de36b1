// From an Activation to its curve.
#pragma once

#include "infer/curve.h"
#include "listed/computed_curves.h"

namespace ouro::computed {

// Calls `visit` with a value of the curve's type.
template <class Visit>
OURO_STEPS void with_curve(Activation activation, Visit visit) {
#define OURO_CASE(Type, name) \
  case Activation::k##Type:   \
    return visit(computed::Type{});
  switch (activation) { OURO_EACH_CURVE(OURO_CASE) }
#undef OURO_CASE
}

}  // namespace ouro::computed
