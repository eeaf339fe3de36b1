static inline float ouro_float_relu(float x, const float* none) {
  (void)none;
  return x < 0 ? 0 : x;
}
