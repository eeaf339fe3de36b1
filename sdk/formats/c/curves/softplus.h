#include "elementary.h"

static inline float ouro_float_softplus(float x, const float* none) {
  (void)none;
  return (x < 0 ? 0 : x) + ouro_float_log_of_one_plus(ouro_float_exponential(x < 0 ? x : -x));
}
