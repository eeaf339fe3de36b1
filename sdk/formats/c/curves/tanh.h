#include "logistic.h"

static inline float ouro_float_tanh(float x, const float* none) {
  const float m = ouro_float_growth(x, 0.25f), size = m < 0x1p-100f ? 0 : 1 / (2 / m + 1);
  (void)none;
  return x < 0 ? -size : size;
}
