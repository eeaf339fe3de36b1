#include "logistic.h"

static inline float ouro_float_sigmoid(float x, const float* none) {
  const float tail = 1 / (ouro_float_growth(x, 0.125f) + 2);
  (void)none;
  return x < 0 ? tail : 1 - tail;
}
