#include "elementary.h"

static inline float ouro_float_gelu_tanh(float x, const float* none) {
  const float factor = ouro_float_fma(0x1.2444f2p-4f, ouro_float_times(x, x), 0x1.988454p+0f);
  (void)none;
  return x / (ouro_float_exponential(-ouro_float_times(x, factor)) + 1);
}
