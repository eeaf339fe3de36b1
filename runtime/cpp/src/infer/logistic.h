// What sigmoid and tanh share. docs/internals/inference.md has the steps.
//
// Every step keeps the order of operands that are not negative, or reverses it, so both functions
// never fall as computed. smooth_test.cpp proves from that that they are within the checker's error
// of the true ones, at every float32.
#pragma once

#include "infer/curve.h"

namespace ouro::computed {

// About e^(8 scale |x|) - 1: seven terms of the series for an eighth of it, and three doublings.
// Where this is poor, it is large, and its reciprocal is all that counts.
template <class V>
OURO_STEPS V growth(V x, float scale) {
  const V zero = V::broadcast(0.0F);
  const V size = V::fma(V::at_least(x, V::sub(zero, x)), V::broadcast(scale), zero);
  const V t = V::at_most(size, V::broadcast(8.0F));
  V m = V::fma(V::broadcast(1.0F / 5040), t, V::broadcast(1.0F / 720));
  m = V::fma(m, t, V::broadcast(1.0F / 120));
  m = V::fma(m, t, V::broadcast(1.0F / 24));
  m = V::fma(m, t, V::broadcast(1.0F / 6));
  m = V::fma(m, t, V::broadcast(0.5F));
  m = V::fma(m, t, V::broadcast(1.0F));
  m = V::fma(m, t, zero);
  for (int k = 0; k < 3; ++k) m = V::fma(m, m, V::add(m, m));
  return m;
}

}  // namespace ouro::computed
