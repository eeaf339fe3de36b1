// What the smooth curves share. docs/internals/inference.md has the steps, and elementary_test.cpp
// tries the curves against the error that the checker allows.
#pragma once

#include "infer/curve.h"

namespace ouro::computed {

template <class V>
OURO_STEPS V times(V a, V b) {
  return V::fma(a, b, V::broadcast(0.0F));
}

template <class V>
OURO_STEPS V negated(V x) {
  return V::sub(V::broadcast(0.0F), x);
}

// The coefficients start with that of the highest power.
template <class V, class... Rest>
OURO_STEPS V polynomial(V x, float first, Rest... rest) {
  V sum = V::broadcast(first);
  ((sum = V::fma(sum, x, V::broadcast(rest))), ...);
  return sum;
}

// A number n that is added to this is rounded to a whole one, and the last bits are then n + 127.
constexpr float kExponentBase = 0x1.8p23F + 127;

// e^x = 2^n e^r. It is 0 below about -87.7, and infinite above 88.4.
template <class V>
OURO_STEPS V exponential(V x) {
  x = V::at_most(V::at_least(x, V::broadcast(-88.0F)), V::broadcast(89.0F));
  const V based = V::fma(x, V::broadcast(0x1.715476p+0F), V::broadcast(kExponentBase));
  const V n = V::sub(based, V::broadcast(kExponentBase));
  const V r = V::fma(n, V::broadcast(0x1.05c61p-29F), V::fma(n, V::broadcast(-0x1.62e43p-1F), x));
  const V rest =
      polynomial(r, 1.0F / 5040, 1.0F / 720, 1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1.0F, 1.0F);
  return times(rest, V::to_exponent(based));
}

// log(1 + t), for t from -0.3 to 1, by the series in t / (t + 2).
template <class V>
OURO_STEPS V log_of_one_plus(V t) {
  const V s = V::divide(t, V::add(t, V::broadcast(2.0F)));
  return times(
      s, polynomial(times(s, s), 2.0F / 13, 2.0F / 11, 2.0F / 9, 2.0F / 7, 0.4F, 2.0F / 3, 2.0F));
}

// x sigmoid(u)
template <class V>
OURO_STEPS V gated(V x, V u) {
  return V::divide(x, V::add(exponential(negated(u)), V::broadcast(1.0F)));
}

}  // namespace ouro::computed
