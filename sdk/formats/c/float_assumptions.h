/* The guard of a domain's assumptions in exported C, with the runtime's answers. */
typedef struct ouro_float_part {
  uint32_t input;
  int is_double;
  double low, high; /* The input's range, as the guard admits it. */
  double factor, slack;
} ouro_float_part;

/* What one input adds to an assumption's sum, once it is converted and clamped. A NaN stays one.
 * Each product goes through memory, so that no compiler fuses it with the addition. */
static inline double ouro_float_term(const ouro_float_part* part, double x) {
  const volatile float rounded = (float)x;
  volatile double term, slack;
  if (!part->is_double) x = (double)rounded;
  if (x < part->low || x > part->high) x = x < part->low ? part->low : part->high;
  term = part->factor * x;
  slack = part->slack * (x < 0 ? -x : x);
  return term + slack;
}
