// The kernel for AVX2 with FMA: a group is two registers. scalar.cpp defines the operations.
#include <immintrin.h>

#include "infer/forward.h"

namespace ouro {
namespace {

struct Avx2 {
  // Twelve of the 16 registers hold sums, two hold weights and one an input.
  static constexpr std::size_t kSums = 6;
  static constexpr std::size_t kRows = 6;
  static constexpr bool kAddsRowsAtOnce = false;
  using Compact = Avx2;
  using Bits [[gnu::vector_size(32)]] = std::uint64_t;

  __m256 lower, upper;

  static Avx2 load(const float* from) { return {_mm256_load_ps(from), _mm256_load_ps(from + 8)}; }
  static void store(float* to, Avx2 x) {
    _mm256_store_ps(to, x.lower);
    _mm256_store_ps(to + 8, x.upper);
  }
  static Avx2 load_first(const float* from, std::size_t count) {
    const __m256i limit = _mm256_set1_epi32(static_cast<int>(count));
    const __m256i lower_mask = _mm256_cmpgt_epi32(limit, _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
    const __m256i upper_mask =
        _mm256_cmpgt_epi32(limit, _mm256_setr_epi32(8, 9, 10, 11, 12, 13, 14, 15));
    return {_mm256_maskload_ps(from, lower_mask),
            _mm256_maskload_ps(count > 8 ? from + 8 : from, upper_mask)};
  }
  static Avx2 broadcast(float value) { return {_mm256_set1_ps(value), _mm256_set1_ps(value)}; }
  static float first(Avx2 x) { return _mm256_cvtss_f32(x.lower); }

  static Avx2 sub(Avx2 a, Avx2 b) {
    return {_mm256_sub_ps(a.lower, b.lower), _mm256_sub_ps(a.upper, b.upper)};
  }
  static Avx2 add(Avx2 a, Avx2 b) {
    return {_mm256_add_ps(a.lower, b.lower), _mm256_add_ps(a.upper, b.upper)};
  }
  static Avx2 divide(Avx2 a, Avx2 b) {
    return {_mm256_div_ps(a.lower, b.lower), _mm256_div_ps(a.upper, b.upper)};
  }
  static Avx2 sqrt(Avx2 x) { return {_mm256_sqrt_ps(x.lower), _mm256_sqrt_ps(x.upper)}; }
  static Avx2 to_exponent(Avx2 x) {
    const auto moved = [](__m256 value) {
      return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_castps_si256(value), 23));
    };
    return {moved(x.lower), moved(x.upper)};
  }
  static Avx2 from_exponent(Avx2 x) {
    const auto moved = [](__m256 value) {
      const __m256i field = _mm256_srli_epi32(_mm256_castps_si256(value), 23);
      return _mm256_or_ps(_mm256_castsi256_ps(field), _mm256_set1_ps(0x1p23F));
    };
    return {moved(x.lower), moved(x.upper)};
  }
  static Avx2 if_negative(Avx2 x, Avx2 then, Avx2 otherwise) {
    const auto pick = [](__m256 value, __m256 a, __m256 b) {
      return _mm256_blendv_ps(b, a, _mm256_cmp_ps(value, _mm256_setzero_ps(), _CMP_LT_OQ));
    };
    return {pick(x.lower, then.lower, otherwise.lower), pick(x.upper, then.upper, otherwise.upper)};
  }
  static Avx2 fma(Avx2 a, Avx2 b, Avx2 c) {
    return {_mm256_fmadd_ps(a.lower, b.lower, c.lower), _mm256_fmadd_ps(a.upper, b.upper, c.upper)};
  }
  // The instructions return their second operand if either is NaN.
  static Avx2 at_least(Avx2 x, Avx2 low) {
    return {_mm256_max_ps(low.lower, x.lower), _mm256_max_ps(low.upper, x.upper)};
  }
  static Avx2 at_most(Avx2 x, Avx2 high) {
    return {_mm256_min_ps(high.lower, x.lower), _mm256_min_ps(high.upper, x.upper)};
  }
  static Avx2 add_lanes(Avx2 x) {
    const __m256 eight = _mm256_add_ps(x.lower, x.upper);
    const __m128 four = _mm_add_ps(_mm256_castps256_ps128(eight), _mm256_extractf128_ps(eight, 1));
    const __m128 two = _mm_add_ps(four, _mm_movehl_ps(four, four));
    const __m256 one = _mm256_zextps128_ps256(_mm_add_ps(two, _mm_movehdup_ps(two)));
    return {one, one};
  }

  template <std::size_t Rows>
  OURO_INLINE static bool within(const Avx2 (&x)[Rows], Avx2 low, Avx2 high) {
    const auto inside = [](__m256 value, __m256 from, __m256 to) {
      return _mm256_and_ps(_mm256_cmp_ps(from, value, _CMP_LE_OQ),
                           _mm256_cmp_ps(value, to, _CMP_LE_OQ));
    };
    __m256 all = _mm256_castsi256_ps(_mm256_set1_epi32(-1));
    OURO_UNROLL
    for (std::size_t r = 0; r < Rows; ++r) {
      all = _mm256_and_ps(all, _mm256_and_ps(inside(x[r].lower, low.lower, high.lower),
                                             inside(x[r].upper, low.upper, high.upper)));
    }
    return _mm256_movemask_ps(all) == 0xFF;
  }
  static unsigned differs(Avx2 a, Avx2 b) {
    const int lower_bits = _mm256_movemask_ps(_mm256_cmp_ps(a.lower, b.lower, _CMP_NEQ_UQ));
    const int upper_bits = _mm256_movemask_ps(_mm256_cmp_ps(a.upper, b.upper, _CMP_NEQ_UQ));
    return static_cast<unsigned>(lower_bits | upper_bits << 8);
  }
  static unsigned negative(Avx2 x) {
    const auto eight = [](__m256 value) {
      return _mm256_movemask_ps(_mm256_cmp_ps(value, _mm256_setzero_ps(), _CMP_LT_OQ));
    };
    return static_cast<unsigned>(eight(x.lower) | eight(x.upper) << 8);
  }
  static unsigned nonzero(Avx2 x) { return differs(x, broadcast(0.0F)); }
  static unsigned fractional(Avx2 x) {
    constexpr int kTruncate = _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC;
    return differs(x, {_mm256_round_ps(x.lower, kTruncate), _mm256_round_ps(x.upper, kTruncate)});
  }
};

}  // namespace

const Kernel kAvx2Kernel = kernel_of<Avx2>("avx2");

}  // namespace ouro
