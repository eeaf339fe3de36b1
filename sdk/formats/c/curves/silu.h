#include "elementary.h"

static inline float ouro_float_silu(float x, const float* none) {
  (void)none;
  return x / (ouro_float_exponential(-x) + 1);
}
