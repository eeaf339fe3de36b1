/* What exported floats need of the compiler and of the target. Nothing here calls a library. */
#include <float.h>
#include <stdint.h>

#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || defined(__NO_SIGNED_ZEROS__) || \
    defined(__RECIPROCAL_MATH__) || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__) || \
    defined(_M_FP_FAST)
#error "The proof does not cover -ffast-math, nor its parts: compile this file without them."
#endif
#if defined(__AVR__) || FLT_MANT_DIG != 24 || DBL_MANT_DIG != 53
#error "The proof needs IEEE 754 floats and 64-bit doubles: for this chip, export an integer model."
#endif
/* 16 says only that _Float16 is not widened. */
#if FLT_EVAL_METHOD != 0 && FLT_EVAL_METHOD != 16
#error "The proof needs float and double with no extra precision: on x86, use SSE2."
#endif

/* This fails to compile under GCC's -fsingle-precision-constant, which would round the tables. */
typedef char ouro_float_refuses_single_precision_constant[sizeof(0.5) == sizeof(double) ? 1 : -1];

/* Clang has no macro for -fassociative-math. With it, the optimiser takes this sum for x. */
#if defined(__clang__)
#if __has_attribute(error)
__attribute__((error("The proof does not cover -ffast-math, nor its parts.")))
#endif
void ouro_float_compiled_with_fast_math(void);

static inline void ouro_float_refuse_reordering(float any) {
  const volatile float unknown = any;
  union {
    float value;
    uint32_t bits;
  } before, after;
  before.value = unknown;
  after.value = (before.value + 0x1p30f) - 0x1p30f;
  if (__builtin_constant_p(before.bits - after.bits)) ouro_float_compiled_with_fast_math();
}
#else
static inline void ouro_float_refuse_reordering(float any) { (void)any; }
#endif

#if defined(__GNUC__)
#define OURO_RESTRICT __restrict__
#define OURO_NOT_INLINED __attribute__((noinline))
#elif defined(__cplusplus) || defined(_MSC_VER)
#define OURO_RESTRICT
#define OURO_NOT_INLINED
#else
#define OURO_RESTRICT restrict
#define OURO_NOT_INLINED
#endif

/* Clang would unroll a loop over a layer's values, and then keep a second copy of them on the
 * stack. */
#if defined(__clang__)
#define OURO_NOT_UNROLLED _Pragma("clang loop unroll(disable)")
#else
#define OURO_NOT_UNROLLED
#endif
#define OURO_FOR_EACH(j, count) OURO_NOT_UNROLLED for (uint32_t j = 0; j < (count); ++j)

/* Whether __builtin_fmaf is sure to be an instruction. If it is not, it calls the C library's fmaf,
 * which on some chips rounds twice. Clang makes that call on bare metal, whatever the CPU has. */
#if defined(__clang__)
#if defined(__NO_MATH_ERRNO__) || defined(__linux__)
#define OURO_FMA_BUILTIN 1
#endif
#elif defined(__GNUC__)
#define OURO_FMA_BUILTIN 1
#endif

/* a * b + c, rounded once. */
static inline float ouro_float_fma(float a, float b, float c) {
#if defined(OURO_FMA_BUILTIN) && \
    (defined(__FP_FAST_FMAF) || defined(__FMA__) || (defined(__aarch64__) && defined(__ARM_FP)))
  return __builtin_fmaf(a, b, c);
#elif defined(__GNUC__) && defined(__aarch64__) && defined(__ARM_FP)
  __asm__("fmadd %s0, %s1, %s2, %s0" : "+w"(c) : "w"(a), "w"(b));
  return c;
#elif defined(__GNUC__) && defined(__ARM_FEATURE_FMA) && defined(__ARM_FP) && !defined(__SOFTFP__)
  __asm__("vfma.f32 %0, %1, %2" : "+t"(c) : "t"(a), "t"(b));
  return c;
#else
  /* The product is exact in a double. The sum is rounded to odd, which makes the second rounding
   * harmless (Boldo and Melquiond, 2008). */
  const double product = (double)a * (double)b, addend = (double)c;
  union {
    double value;
    uint64_t bits;
  } sum;
  double part, error;
  sum.value = product + addend;
  part = sum.value - product;
  error = (product - (sum.value - part)) + (addend - part);
  if (error < 0 || error > 0) sum.bits = (sum.bits - ((error < 0) != (sum.value < 0))) | 1;
  return (float)sum.value;
#endif
}

/* Without the instruction, the builtin would be a library call. */
static inline int ouro_float_count_ones(uint64_t word) {
#if defined(__GNUC__) && (defined(__POPCNT__) || (defined(__aarch64__) && defined(__ARM_NEON)))
  return __builtin_popcountll(word);
#else
  word -= word >> 1 & UINT64_C(0x5555555555555555);
  word = (word & UINT64_C(0x3333333333333333)) + (word >> 2 & UINT64_C(0x3333333333333333));
  word = (word + (word >> 4)) & UINT64_C(0x0F0F0F0F0F0F0F0F);
  word += word >> 8;
  word += word >> 16;
  return (int)((word + (word >> 32)) & 127);
#endif
}
