#include "elementary.h"

static inline float ouro_float_gelu(float x, const float* none) {
  static const float fit[] = {-0x1.6b387ep-4f, 0x1.4e322ap-2f, -0x1.df6552p-3f, 0x1.f2bc8p-3f,
                              0x1.902202p-5f,  0x1.aa492cp-4f, 0x1.99674cp-4f,  0};
  const float s = 1 / ouro_float_fma(x < 0 ? -x : x, 0.25f, 1);
  const float bell = ouro_float_exponential(ouro_float_times(ouro_float_times(x, -0.5f), x));
  const float tail = ouro_float_times(ouro_float_polynomial(s, fit, 8), bell);
  (void)none;
  return ouro_float_times(x, x < 0 ? tail : 1 - tail);
}
