// The kernel for AVX-512F: a group is one register. scalar.cpp defines the operations.

// GCC 12 warns about the placeholder values inside its own AVX-512 header.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop

#include "infer/forward.h"

namespace ouro {
namespace {

struct Avx512 {
  // 24 of the 32 registers hold sums. Twelve rows use each weight often enough for the second-level
  // cache to keep up.
  static constexpr std::size_t kSums = 24;
  static constexpr std::size_t kRows = 12;
  static constexpr bool kAddsRowsAtOnce = true;
  using Compact = Avx512;
  using Bits [[gnu::vector_size(64)]] = std::uint64_t;

  __m512 all;

  static Avx512 load(const float* from) { return {_mm512_load_ps(from)}; }
  static void store(float* to, Avx512 x) { _mm512_store_ps(to, x.all); }
  static __mmask16 first_lanes(std::size_t count) {
    return static_cast<__mmask16>((1U << count) - 1);
  }
  static Avx512 load_first(const float* from, std::size_t count) {
    return {_mm512_maskz_loadu_ps(first_lanes(count), from)};
  }
  static Avx512 keep_first(Avx512 x, std::size_t count) {
    return {_mm512_maskz_mov_ps(first_lanes(count), x.all)};
  }
  static void store_first(float* to, Avx512 x, std::size_t count) {
    _mm512_mask_storeu_ps(to, first_lanes(count), x.all);
  }
  static Avx512 broadcast(float value) { return {_mm512_set1_ps(value)}; }
  static float first(Avx512 x) { return _mm512_cvtss_f32(x.all); }

  static Avx512 sub(Avx512 a, Avx512 b) { return {_mm512_sub_ps(a.all, b.all)}; }
  static Avx512 add(Avx512 a, Avx512 b) { return {_mm512_add_ps(a.all, b.all)}; }
  static Avx512 divide(Avx512 a, Avx512 b) { return {_mm512_div_ps(a.all, b.all)}; }
  static Avx512 sqrt(Avx512 x) { return {_mm512_sqrt_ps(x.all)}; }
  static Avx512 to_exponent(Avx512 x) {
    return {_mm512_castsi512_ps(_mm512_slli_epi32(_mm512_castps_si512(x.all), 23))};
  }
  static Avx512 from_exponent(Avx512 x) {
    const __m512i field = _mm512_srli_epi32(_mm512_castps_si512(x.all), 23);
    return {_mm512_castsi512_ps(_mm512_or_si512(field, _mm512_set1_epi32(0x4B000000)))};
  }
  static Avx512 if_negative(Avx512 x, Avx512 then, Avx512 otherwise) {
    const __mmask16 negative = _mm512_cmp_ps_mask(x.all, _mm512_setzero_ps(), _CMP_LT_OQ);
    return {_mm512_mask_blend_ps(negative, otherwise.all, then.all)};
  }
  static Avx512 fma(Avx512 a, Avx512 b, Avx512 c) { return {_mm512_fmadd_ps(a.all, b.all, c.all)}; }
  // The instructions return their second operand if either is NaN.
  static Avx512 at_least(Avx512 x, Avx512 low) { return {_mm512_max_ps(low.all, x.all)}; }
  static Avx512 at_most(Avx512 x, Avx512 high) { return {_mm512_min_ps(high.all, x.all)}; }
  static Avx512 add_lanes(Avx512 x) {
    const __m256 upper = _mm256_castpd_ps(_mm512_extractf64x4_pd(_mm512_castps_pd(x.all), 1));
    const __m256 eight = _mm256_add_ps(_mm512_castps512_ps256(x.all), upper);
    const __m128 four = _mm_add_ps(_mm256_castps256_ps128(eight), _mm256_extractf128_ps(eight, 1));
    const __m128 two = _mm_add_ps(four, _mm_movehl_ps(four, four));
    return {_mm512_zextps128_ps512(_mm_add_ps(two, _mm_movehdup_ps(two)))};
  }
  // One level of that tree, for the sums that a and b hold, each of which has 2 * Half lanes.
  template <int Half>
  OURO_INLINE static __m512 halve(__m512 a, __m512 b) {
    constexpr int kLower = Half == 8 || Half == 2 ? 0x44 : 0x88;
    constexpr int kUpper = Half == 8 || Half == 2 ? 0xEE : 0xDD;
    if constexpr (Half >= 4) {
      return _mm512_add_ps(_mm512_shuffle_f32x4(a, b, kLower), _mm512_shuffle_f32x4(a, b, kUpper));
    }
    return _mm512_add_ps(_mm512_shuffle_ps(a, b, kLower), _mm512_shuffle_ps(a, b, kUpper));
  }
  // The sums of 16 / Lanes rows from `First` on, each reduced to that many lanes.
  template <int Lanes, std::size_t First, std::size_t Rows>
  OURO_INLINE static __m512 reduced(const Avx512 (&x)[Rows]) {
    if constexpr (First >= Rows) {
      return _mm512_setzero_ps();
    } else if constexpr (Lanes == kLanes) {
      return x[First].all;
    } else {
      return halve<Lanes>(reduced<2 * Lanes, First>(x), reduced<2 * Lanes, First + 8 / Lanes>(x));
    }
  }
  // Lane r of the result is what add_lanes gives for x[r]. Twelve rows take 37 instructions,
  // not 84.
  template <std::size_t Rows>
  OURO_INLINE static Avx512 add_lanes_of_each(const Avx512 (&x)[Rows]) {
    const __m512i lanes = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    return {_mm512_permutexvar_ps(lanes, reduced<1, 0>(x))};
  }

  template <std::size_t Rows>
  OURO_INLINE static bool within(const Avx512 (&x)[Rows], Avx512 low, Avx512 high) {
    __mmask16 above = 0xFFFF, below = 0xFFFF;
    OURO_UNROLL
    for (std::size_t r = 0; r < Rows; ++r) {
      above = _mm512_mask_cmp_ps_mask(above, low.all, x[r].all, _CMP_LE_OQ);
      below = _mm512_mask_cmp_ps_mask(below, x[r].all, high.all, _CMP_LE_OQ);
    }
    return (above & below) == 0xFFFF;
  }
  static unsigned negative(Avx512 x) {
    return _mm512_cmp_ps_mask(x.all, _mm512_setzero_ps(), _CMP_LT_OQ);
  }
  static unsigned nonzero(Avx512 x) {
    return _mm512_cmp_ps_mask(x.all, _mm512_setzero_ps(), _CMP_NEQ_UQ);
  }
  static unsigned differs(Avx512 a, Avx512 b) {
    return _mm512_cmp_ps_mask(a.all, b.all, _CMP_NEQ_UQ);
  }
  static unsigned fractional(Avx512 x) {
    const __m512 whole = _mm512_roundscale_ps(x.all, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC);
    return _mm512_cmp_ps_mask(x.all, whole, _CMP_NEQ_UQ);
  }

  // GCC does not find these by itself. The constants are truth tables.
  static Bits majority(Bits a, Bits b, Bits c) { return ternary<0xE8>(a, b, c); }
  static Bits parity(Bits a, Bits b, Bits c) { return ternary<0x96>(a, b, c); }
  template <int Table>
  static Bits ternary(Bits a, Bits b, Bits c) {
    return reinterpret_cast<Bits>(_mm512_ternarylogic_epi64(reinterpret_cast<__m512i>(a),
                                                            reinterpret_cast<__m512i>(b),
                                                            reinterpret_cast<__m512i>(c), Table));
  }
};

}  // namespace

const Kernel kAvx512Kernel = kernel_of<Avx512>("avx512");

}  // namespace ouro
