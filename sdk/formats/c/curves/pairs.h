#include "elementary.h"

/* The nodes with no weights. */
static inline float ouro_float_product(float a, float b) { return ouro_float_times(a, b); }
static inline float ouro_float_max(float a, float b) { return a < b ? b : a; }

static inline float ouro_float_log_sum(float a, float b) {
  const float most = ouro_float_max(a, b);
  return most + ouro_float_log_of_one_plus(ouro_float_exponential((a > b ? b : a) - most));
}
