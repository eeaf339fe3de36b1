/* What the smooth curves share. */
typedef union ouro_float_bits {
  float value;
  uint32_t bits;
} ouro_float_bits;

static inline float ouro_float_times(float a, float b) { return ouro_float_fma(a, b, 0); }

static inline float ouro_float_polynomial(float x, const float* highest_first, int count) {
  float sum = highest_first[0];
  int k;
  for (k = 1; k < count; ++k) sum = ouro_float_fma(sum, x, highest_first[k]);
  return sum;
}

static inline float ouro_float_exponential(float x) {
  static const float series[] = {
      0x1.a01a02p-13f, 0x1.6c16c2p-10f, 0x1.111112p-7f, 0x1.555556p-5f, 0x1.555556p-3f, 0.5f, 1, 1};
  ouro_float_bits based;
  float n, r;
  x = x < -88 ? -88 : (x > 89 ? 89 : x);
  based.value = ouro_float_fma(x, 0x1.715476p+0f, 0x1.8000fep23f);
  n = based.value - 0x1.8000fep23f;
  r = ouro_float_fma(n, 0x1.05c61p-29f, ouro_float_fma(n, -0x1.62e43p-1f, x));
  based.bits <<= 23;
  return ouro_float_times(ouro_float_polynomial(r, series, 8), based.value);
}

static inline float ouro_float_log_of_one_plus(float t) {
  static const float series[] = {2.0f / 13, 2.0f / 11, 2.0f / 9, 2.0f / 7, 0.4f, 2.0f / 3, 2};
  const float s = t / (t + 2);
  return ouro_float_times(s, ouro_float_polynomial(ouro_float_times(s, s), series, 7));
}

/* The root of a number that is not negative, correctly rounded; or NaN. It calls no library. A
 * double that is right to a few last bits is never on the wrong side of a float's midpoint. */
static inline float ouro_float_root(float x) {
  union {
    double value;
    uint64_t bits;
  } root;
  int k;
  if (!(x > 0 && x <= FLT_MAX)) return x < 0 ? (x - x) / (x - x) : x;
  root.value = (double)x;
  root.bits = (root.bits >> 1) + UINT64_C(0x1FF8000000000000);
  for (k = 0; k < 5; ++k) root.value = (root.value + (double)x / root.value) / 2;
  return (float)root.value;
}
