static inline float ouro_float_clip(float x, const float* ends) {
  return x < ends[0] ? ends[0] : (x > ends[1] ? ends[1] : x);
}
