#include "elementary.h"

static inline float ouro_float_power(float x, const float* power) {
  float product = x;
  int k;
  if (power[0] == 0.5f) return ouro_float_root(x);
  if (power[0] < 0) return 1 / (power[0] == -1 ? x + 0.0f : ouro_float_root(x + 0.0f));
  for (k = (int)power[0]; k > 1; --k) product = ouro_float_times(product, x);
  return product;
}
