/* The sums of each kind of layer in plain C, in the runtime's order of operations. No loop here
 * only copies or clears, because a compiler may turn that into a library call. */

/* For five outputs or more, each sum is one chain. `weight` is [inputs][outputs]. */
static inline void ouro_float_wide(const float* OURO_RESTRICT weight, const float* bias,
                                   uint32_t inputs, uint32_t outputs,
                                   const float* OURO_RESTRICT from, float* OURO_RESTRICT to) {
  uint32_t i, j;
  OURO_NOT_UNROLLED
  for (j = 0; j < outputs; ++j) to[j] = ouro_float_fma(weight[j], from[0], bias[j]);
  OURO_NOT_UNROLLED
  for (i = 1; i < inputs; ++i) {
    weight += outputs;
    OURO_NOT_UNROLLED
    for (j = 0; j < outputs; ++j) to[j] = ouro_float_fma(weight[j], from[i], to[j]);
  }
}

/* For fewer, each sum is 16 chains and a tree. `weight` is [outputs][inputs]. */
static inline void ouro_float_narrow(const float* weight, const float* bias, uint32_t inputs,
                                     uint32_t outputs, const float* OURO_RESTRICT from,
                                     float* OURO_RESTRICT to) {
  uint32_t i, j, k;
  for (j = 0; j < outputs; ++j, weight += inputs) {
    float chains[16];
    OURO_NOT_UNROLLED
    for (k = 0; k < 16; ++k) {
      float sum = k == 0 ? bias[j] : 0;
      OURO_NOT_UNROLLED
      for (i = k; i < inputs; i += 16) sum = ouro_float_fma(weight[i], from[i], sum);
      chains[k] = sum;
    }
    for (i = 8; i > 0; i /= 2) {
      for (k = 0; k < i; ++k) chains[k] += chains[k + i];
    }
    to[j] = chains[0];
  }
}

/* For ternary weights on signs. A product is 0 unless both sides are not, and then -1 just where
 * their sign bits differ. `weight` is [outputs][words][is negative, is not zero], where a word has
 * 64 inputs, and `signs` has room for one such row. */
static inline void ouro_float_on_bits(const uint64_t* OURO_RESTRICT weight, const float* bias,
                                      uint32_t inputs, uint32_t outputs,
                                      const float* OURO_RESTRICT from, float* OURO_RESTRICT to,
                                      uint64_t* OURO_RESTRICT signs) {
  const uint32_t words = (inputs + 63) / 64;
  uint32_t i, j, w;
  for (w = 0; w < words; ++w) {
    uint64_t below = 0, any = 0;
    for (i = inputs < 64 * w + 64 ? inputs : 64 * w + 64; i > 64 * w; --i) {
      below = below << 1 | (from[i - 1] < 0);
      any = any << 1 | (from[i - 1] != 0);
    }
    signs[w] = below;
    signs[words + w] = any;
  }
  for (j = 0; j < outputs; ++j) {
    int sum = 0;
    for (w = 0; w < words; ++w, weight += 2) {
      const uint64_t both = signs[words + w] & weight[1];
      sum += ouro_float_count_ones(both) - 2 * ouro_float_count_ones((signs[w] ^ weight[0]) & both);
    }
    to[j] = (float)sum + bias[j];
  }
}

/* Each sum reads its own places in `from`. They and `weight` are [outputs][inputs]. */
static inline void ouro_float_sparse(const float* weight, const float* bias, uint32_t inputs,
                                     uint32_t outputs, const float* from, float* to,
                                     const uint16_t* place) {
  uint32_t i, j;
  for (j = 0; j < outputs; ++j) {
    float sum = bias[j];
    OURO_NOT_UNROLLED
    for (i = 0; i < inputs; ++i) sum = ouro_float_fma(*weight++, from[*place++], sum);
    to[j] = sum;
  }
}

/* Adding 0 turns -0 into +0. The sign of a zero never reaches a value that is not zero. */
static inline void ouro_float_copy(const float* from, uint32_t count, float* to) {
  uint32_t k;
  for (k = 0; k < count; ++k) to[k] = from[k] + 0.0f;
}

/* Puts some stretches of `from` end to end. `span` is [count][start, length]. */
static inline void ouro_float_gather(const uint32_t* span, uint32_t count, const float* from,
                                     float* to) {
  for (; count > 0; --count, to += span[1], span += 2) ouro_float_copy(from + span[0], span[1], to);
}
