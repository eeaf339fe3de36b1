#include "elementary.h"

static inline float ouro_float_exp(float x, const float* top) {
  return ouro_float_exponential(x > top[0] ? top[0] : x);
}
