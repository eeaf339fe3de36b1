#include "elementary.h"

static inline float ouro_float_elu(float x, const float* alpha) {
  return x < 0 ? ouro_float_fma(ouro_float_exponential(x), alpha[0], -alpha[0]) : x;
}
