static inline float ouro_float_leaky_relu(float x, const float* leak) {
  const float leaked = ouro_float_fma(leak[0], x, 0);
  return x < leaked ? leaked : x;
}
