static inline float ouro_float_linear(float x, const float* none) {
  (void)none;
  return x;
}
