#include "elementary.h"

static inline float ouro_float_log(float x, const float* none) {
  ouro_float_bits field;
  float n;
  (void)none;
  if (!(x > 0)) return 0 / ouro_float_root(x);
  field.value = ouro_float_times(x, 0x1.6a09e6p+0f);
  n = (float)(field.bits >> 23) - 127;
  field.bits = (254 - (field.bits >> 23)) << 23;
  return ouro_float_fma(n, 0x1.62e43p-1f,
                        ouro_float_log_of_one_plus(ouro_float_fma(x, field.value, -1)));
}
