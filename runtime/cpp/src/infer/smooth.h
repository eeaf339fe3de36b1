// Sigmoid and tanh, for the CPU kernels and for CUDA. docs/inference.md has the steps.
//
// Every step keeps the order of operands that are not negative, or reverses it, so both functions
// never fall as computed. smooth_test.cpp proves from that that they are within kSmoothError of the
// true ones, at every float32.
#pragma once

#ifdef __CUDACC__
#define OURO_STEPS __device__ __forceinline__
#else
#define OURO_STEPS [[gnu::always_inline]] inline
#endif

namespace ouro {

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

template <class V>
OURO_STEPS V sigmoid_of(V x) {
  const V one = V::broadcast(1.0F);
  const V tail = V::divide(one, V::add(growth(x, 0.125F), V::broadcast(2.0F)));
  return V::if_negative(x, tail, V::sub(one, tail));
}

// m / (m + 2) would save a division, but could fall as m rises.
template <class V>
OURO_STEPS V tanh_of(V x) {
  const V zero = V::broadcast(0.0F), one = V::broadcast(1.0F), least = V::broadcast(0x1p-100F);
  const V m = growth(x, 0.25F);
  const V ratio = V::divide(one, V::add(V::divide(V::broadcast(2.0F), V::at_least(m, least)), one));
  const V size = V::if_negative(V::sub(m, least), zero, ratio);  // No division by zero.
  return V::if_negative(x, V::sub(zero, size), size);
}

}  // namespace ouro
