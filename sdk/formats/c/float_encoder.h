/* The guard and the encoder of exported C, with the runtime's bits. */
typedef struct ouro_float_table {
  double low, high; /* The domain, as the guard admits it. */
  int whole, category, missing, is_double;
  uint32_t knot_count, features;
  const double* knots; /* [knot_count][the knot, 2^24 over the gap to the next] */
  const int32_t* values;
} ouro_float_table;

/* Writes the features of one input, and returns the worst ouro_status so far. */
static inline int ouro_float_encode(const ouro_float_table* table, double x, int clamp, int status,
                                    float* features) {
  enum { kDomain = 12, kNan = 13, kFraction = 14 };
  uint64_t place = (uint64_t)table->knot_count << 24;
  uint32_t knot = 0, count = table->knot_count;
  union {
    double value;
    uint64_t bits;
  } given;
  given.value = x;
  if (given.bits << 1 > UINT64_C(0xFFE0000000000000)) {
    if (!table->missing) status = kNan;
  } else {
    const volatile float rounded = (float)x; /* Or an optimiser may skip the rounding. */
    const double size = x < 0 ? -x : x;      /* Adding 2^52 rounds it to a whole number. */
    const int is_fraction = size < 0x1p52 && (size + 0x1p52) - 0x1p52 != size;
    if (table->whole && is_fraction && status != kNan) status = kFraction;
    if (!table->is_double) x = (double)rounded;
    if (x < table->low || x > table->high) {
      if ((!clamp || table->category) && status == 0) status = kDomain;
      x = x < table->low ? table->low : table->high;
    }
    if (x > -0x1p-1022 && x < 0x1p-1022) x = 0;
    if (x < table->knots[0]) x = table->knots[0];
    if (x > table->knots[2 * count - 2]) x = table->knots[2 * count - 2];
    for (; count > 1; count -= count / 2) {
      knot += table->knots[2 * (knot + count / 2)] <= x ? count / 2 : 0;
    }
    place = ((uint64_t)knot << 24) +
            (uint32_t)((x - table->knots[2 * knot]) * table->knots[2 * knot + 1]);
  }
  for (count = 0; count < table->features; ++count) {
    features[count] = (float)ouro_int_feature(table->values, table->features, place, count);
  }
  return status;
}
