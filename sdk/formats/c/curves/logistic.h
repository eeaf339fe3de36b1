/* About e^(8 scale |x|) - 1, for sigmoid and tanh. */
static inline float ouro_float_growth(float x, float scale) {
  const float size = ouro_float_fma(x < 0 ? -x : x, scale, 0), t = size > 8 ? 8 : size;
  float m = ouro_float_fma(0x1.a01a02p-13f, t, 0x1.6c16c2p-10f);
  m = ouro_float_fma(m, t, 0x1.111112p-7f);
  m = ouro_float_fma(m, t, 0x1.555556p-5f);
  m = ouro_float_fma(m, t, 0x1.555556p-3f);
  m = ouro_float_fma(m, t, 0.5f);
  m = ouro_float_fma(m, t, 1);
  m = ouro_float_fma(m, t, 0);
  m = ouro_float_fma(m, m, m + m);
  m = ouro_float_fma(m, m, m + m);
  return ouro_float_fma(m, m, m + m);
}
