// Integer layers with AVX-512F. layers.h defines the operations.
#include <immintrin.h>

#include "integer/layers.h"

namespace ouro {
namespace {

struct Avx512 {
  using Signed [[gnu::vector_size(64)]] = std::int64_t;
  using Unsigned [[gnu::vector_size(64)]] = std::uint64_t;

  // With a full mask, because GCC 12 warns about the placeholder in the plain form.
  static Unsigned product(Unsigned a, Unsigned b) {
    return reinterpret_cast<Unsigned>(
        _mm512_maskz_mul_epi32(0xFF, reinterpret_cast<__m512i>(a), reinterpret_cast<__m512i>(b)));
  }
  static unsigned nonzero(Unsigned x) {
    return _mm512_test_epi64_mask(reinterpret_cast<__m512i>(x), reinterpret_cast<__m512i>(x));
  }
};

}  // namespace

const std::int64_t* run_integers_with_avx512(const IntegerPlan& plan, std::int64_t* values,
                                             std::int64_t* spare) noexcept {
  return run_integers<Avx512>(plan, values, spare);
}

}  // namespace ouro
