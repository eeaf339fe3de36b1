/* On x86-64 the network is compiled a second time, for CPUs with AVX and a fused multiply-add. Its
 * names then start with ouro_avx. There is only the plain version with OURO_PORTABLE; without
 * optimisation, where vectors would take far more stack; and with GCC for Windows, which does not
 * align the stack for them. */
#if defined(__GNUC__) && defined(__x86_64__) && defined(__SSE2__) && defined(__OPTIMIZE__) && \
    !defined(OURO_PORTABLE) && (defined(__clang__) || !(defined(_WIN32) || defined(__CYGWIN__)))
#define OURO_AVX 1
#if defined(__FMA__) && defined(__POPCNT__)
#define OURO_AVX_ALWAYS 1
#define OURO_AVX_TARGET
#else
#define OURO_AVX_TARGET __attribute__((target("avx,fma,popcnt")))
#endif

/* With a small network's layers inlined, their shapes are constants. */
#ifndef __OPTIMIZE_SIZE__
#define OURO_AVX_FLATTEN __attribute__((flatten))
#define OURO_AVX_INLINE __attribute__((always_inline)) OURO_AVX_TARGET
#else
#define OURO_AVX_FLATTEN
#define OURO_AVX_INLINE OURO_AVX_TARGET
#endif

/* Asks the CPU, and whether the operating system saves the wide registers. */
static inline int ouro_avx_detect(void) {
  const uint32_t fma = 1u << 12, popcnt = 1u << 23, xgetbv = 1u << 27, avx = 1u << 28;
  const uint32_t needed = fma | popcnt | xgetbv | avx, sse_and_avx_state = 6;
  uint32_t a = 1, b, c = 0, d;
  __asm__ __volatile__("cpuid" : "+a"(a), "=b"(b), "+c"(c), "=d"(d));
  if ((c & needed) != needed) return 0;
  __asm__ __volatile__("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
  return (a & sse_and_avx_state) == sse_and_avx_state;
}

/* Threads that race here all store the same answer. */
static inline int ouro_avx_is_usable(void) {
  static int known; /* 0 until the first call, and then 1 for yes or -1 for no. */
  int answer = __atomic_load_n(&known, __ATOMIC_RELAXED);
  if (__builtin_expect(answer == 0, 0)) {
    answer = ouro_avx_detect() ? 1 : -1;
    __atomic_store_n(&known, answer, __ATOMIC_RELAXED);
  }
  return answer > 0;
}

OURO_AVX_INLINE static inline float ouro_avx_fma(float a, float b, float c) {
#ifdef OURO_FMA_BUILTIN
  return __builtin_fmaf(a, b, c);
#else
  __asm__("vfmadd231ss {%2, %1, %0|%0, %1, %2}" : "+x"(c) : "x"(a), "x"(b));
  return c;
#endif
}

OURO_AVX_INLINE static inline int ouro_avx_count_ones(uint64_t word) {
  return __builtin_popcountll(word);
}
#endif
