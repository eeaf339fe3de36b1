/* Dense layers on vectors of eight floats, with the bits of the plain ones. The few instructions
 * that have no operator are in assembly, because <immintrin.h> may need the C library's headers,
 * and the builtins behind it change between compilers. */
typedef float ouro_avx_vector __attribute__((vector_size(32)));
typedef float ouro_avx_half __attribute__((vector_size(16)));
typedef float ouro_avx_in_memory __attribute__((vector_size(32), aligned(4), may_alias));

OURO_AVX_INLINE static inline ouro_avx_vector ouro_avx_load(const float* from) {
  return *(const ouro_avx_in_memory*)from;
}

/* Loads `count` floats, or eight at most. The other lanes are zeros, and are not read. */
OURO_AVX_INLINE static inline ouro_avx_vector ouro_avx_load_some(const float* from,
                                                                 uint32_t count) {
  if (count >= 8) return ouro_avx_load(from);
  {
    const ouro_avx_vector some = {from[0],
                                  count > 1 ? from[1] : 0,
                                  count > 2 ? from[2] : 0,
                                  count > 3 ? from[3] : 0,
                                  count > 4 ? from[4] : 0,
                                  count > 5 ? from[5] : 0,
                                  count > 6 ? from[6] : 0,
                                  0};
    return some;
  }
}

OURO_AVX_INLINE static inline ouro_avx_vector ouro_avx_fma8(ouro_avx_vector a, ouro_avx_vector b,
                                                            ouro_avx_vector c) {
  __asm__("vfmadd231ps {%2, %1, %0|%0, %1, %2}" : "+x"(c) : "x"(a), "x"(b));
  return c;
}

/* x < 0 ? 0 : x. The instruction gives its second operand if that is a NaN. */
OURO_AVX_INLINE static inline ouro_avx_vector ouro_avx_relu8(ouro_avx_vector x) {
  const ouro_avx_vector zero = {0, 0, 0, 0, 0, 0, 0, 0};
  __asm__("vmaxps {%0, %1, %0|%0, %1, %0}" : "+x"(x) : "x"(zero));
  return x;
}

/* A bit for each of `count` floats, or 64 at most, which is set unless the float is zero. */
OURO_AVX_INLINE static inline uint64_t ouro_avx_nonzero(const float* from, uint32_t count) {
  const ouro_avx_vector zero = {0, 0, 0, 0, 0, 0, 0, 0};
  uint64_t mask = 0;
  uint32_t i, bits;
  for (i = 0; i < count && i < 64; i += 8) {
    __asm__("vmovmskps {%1, %0|%0, %1}"
            : "=r"(bits)
            : "x"(ouro_avx_load_some(from + i, count - i) != zero));
    mask |= (uint64_t)bits << i;
  }
  return mask;
}

/* A pass keeps up to eight vectors of sums in registers. Vector k has the outputs from 8 k, except
 * that the last of them ends with the pass, and so may repeat some of the one before. */
#define OURO_AVX_AT(k) (8 * k + 8 < width ? 8 * k : width - 8)
#define OURO_AVX_IF(k, STEP) \
  if (8 * k < width) STEP(s##k, OURO_AVX_AT(k))
#define OURO_AVX_EACH(STEP) \
  do {                      \
    OURO_AVX_IF(0, STEP);   \
    OURO_AVX_IF(1, STEP);   \
    OURO_AVX_IF(2, STEP);   \
    OURO_AVX_IF(3, STEP);   \
    OURO_AVX_IF(4, STEP);   \
    OURO_AVX_IF(5, STEP);   \
    OURO_AVX_IF(6, STEP);   \
    OURO_AVX_IF(7, STEP);   \
  } while (0)
#define OURO_AVX_START(sum, at) sum = ouro_avx_load(bias + at)
#define OURO_AVX_ADD(sum, at) sum = ouro_avx_fma8(ouro_avx_load(row + at), value, sum)
#define OURO_AVX_END(sum, at) *(ouro_avx_in_memory*)(to + at) = relu ? ouro_avx_relu8(sum) : sum

/* Computes `width` outputs, from 8 to 64, of a layer that has `outputs`. */
OURO_AVX_INLINE static inline void ouro_avx_pass(const float* weight, const float* bias,
                                                 uint32_t inputs, uint32_t outputs,
                                                 const float* from, float* to, int relu,
                                                 int skip_zeros, uint32_t width) {
  ouro_avx_vector s0 = {0, 0, 0, 0, 0, 0, 0, 0};
  ouro_avx_vector s1 = s0, s2 = s0, s3 = s0, s4 = s0, s5 = s0, s6 = s0, s7 = s0;
  uintptr_t first;
  OURO_AVX_EACH(OURO_AVX_START);
  OURO_NOT_UNROLLED
  for (first = 0; first < inputs; first += skip_zeros ? 64 : 1) {
    uint64_t left = skip_zeros ? ouro_avx_nonzero(from + first, inputs - (uint32_t)first) : 1;
    for (; left != 0; left &= left - 1) {
      const uintptr_t i = first + (uintptr_t)__builtin_ctzll(left);
      const float x = from[i], *const row = weight + i * outputs;
      const ouro_avx_vector value = {x, x, x, x, x, x, x, x};
      OURO_AVX_EACH(OURO_AVX_ADD);
    }
  }
  OURO_AVX_EACH(OURO_AVX_END);
}

/* A wide layer of eight outputs or more, and with `relu` its activation too. The last two passes
 * share what is left, because one with few vectors would wait on each multiply-add. */
OURO_AVX_TARGET static inline void ouro_avx_wide8(const float* weight, const float* bias,
                                                  uint32_t inputs, uint32_t outputs,
                                                  const float* from, float* to, int relu,
                                                  int skip_zeros) {
  const uint32_t full = outputs > 64 ? (outputs - 65) / 64 * 64 : 0, rest = outputs - full;
  const uint32_t last = rest > 64 ? full + (rest + 15) / 16 * 8 : 0;
  uint32_t j;
  for (j = 0; j < full; j += 64) {
    ouro_avx_pass(weight + j, bias + j, inputs, outputs, from, to + j, relu, skip_zeros, 64);
  }
  if (last > 0) {
    ouro_avx_pass(weight + full, bias + full, inputs, outputs, from, to + full, relu, skip_zeros,
                  last - full);
  }
  ouro_avx_pass(weight + last, bias + last, inputs, outputs, from, to + last, relu, skip_zeros,
                outputs - last);
}

/* A narrow layer, whose 16 chains are the lanes of two vectors. */
OURO_AVX_TARGET static inline void ouro_avx_narrow8(const float* weight, const float* bias,
                                                    uint32_t inputs, uint32_t outputs,
                                                    const float* from, float* to) {
  uint32_t i, j;
  for (j = 0; j < outputs; ++j, weight += inputs) {
    ouro_avx_vector low = {bias[j], 0, 0, 0, 0, 0, 0, 0}, high = {0, 0, 0, 0, 0, 0, 0, 0};
    OURO_NOT_UNROLLED
    for (i = 0; i + 16 <= inputs; i += 16) {
      low = ouro_avx_fma8(ouro_avx_load(weight + i), ouro_avx_load(from + i), low);
      high = ouro_avx_fma8(ouro_avx_load(weight + i + 8), ouro_avx_load(from + i + 8), high);
    }
    if (i < inputs) {
      low = ouro_avx_fma8(ouro_avx_load_some(weight + i, inputs - i),
                          ouro_avx_load_some(from + i, inputs - i), low);
    }
    if ((i += 8) < inputs) {
      high = ouro_avx_fma8(ouro_avx_load_some(weight + i, inputs - i),
                           ouro_avx_load_some(from + i, inputs - i), high);
    }
    low += high;
    {
      const ouro_avx_half first = {low[0], low[1], low[2], low[3]};
      const ouro_avx_half second = {low[4], low[5], low[6], low[7]}, four = first + second;
      to[j] = (four[0] + four[2]) + (four[1] + four[3]);
    }
  }
}
