static inline float ouro_float_sign(float x, const float* at_zero) {
  return (float)((x > 0) - (x < 0) + (x == 0) * (int)at_zero[0]);
}
