// Integer layers with AVX2. layers.h defines the operations.
#include <immintrin.h>

#include "integer/layers.h"

namespace ouro {
namespace {

struct Avx2 {
  using Signed [[gnu::vector_size(32)]] = std::int64_t;
  using Unsigned [[gnu::vector_size(32)]] = std::uint64_t;

  static Unsigned product(Unsigned a, Unsigned b) {
    return reinterpret_cast<Unsigned>(
        _mm256_mul_epi32(reinterpret_cast<__m256i>(a), reinterpret_cast<__m256i>(b)));
  }
  static unsigned nonzero(Unsigned x) {
    return static_cast<unsigned>(_mm256_movemask_pd(reinterpret_cast<__m256d>(x == 0))) ^ 0xFU;
  }
};

}  // namespace

const std::int64_t* run_integers_with_avx2(const IntegerPlan& plan, std::int64_t* values,
                                           std::int64_t* spare) noexcept {
  return run_integers<Avx2>(plan, values, spare);
}

}  // namespace ouro
