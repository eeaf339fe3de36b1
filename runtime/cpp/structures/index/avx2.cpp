#include <immintrin.h>

#include "lookup.h"

namespace ouro::index {
namespace {

struct Avx2 {
  // AVX2 compares signed numbers, so the top bits are flipped. Packing keeps two bytes of each
  // comparison, in an order that does not matter to a count.
  template <std::int64_t N>
  OURO_HOT static std::int64_t below(const Key* keys, Query key) {
    const __m256i top = _mm256_set1_epi64x(static_cast<long long>(key.flips) ^ INT64_MIN);
    const __m256i query = _mm256_set1_epi64x(static_cast<long long>(key.key) ^ INT64_MIN);
    const auto four = [&](std::int64_t i) {
      const __m256i loaded = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(keys + i));
      return _mm256_cmpgt_epi64(query, _mm256_xor_si256(loaded, top));
    };
    int bytes = 0;
    for (std::int64_t i = 0; i < N; i += 16) {
      const __m256i packed = _mm256_packs_epi16(_mm256_packs_epi32(four(i), four(i + 4)),
                                                _mm256_packs_epi32(four(i + 8), four(i + 12)));
      bytes += __builtin_popcount(static_cast<unsigned>(_mm256_movemask_epi8(packed)));
    }
    return bytes >> 1;
  }

  static std::size_t in_leaf(const Key* keys, std::size_t count, Key key) noexcept {
    return by_halving(keys, count, key);
  }
};

}  // namespace

Kernel avx2_kernel(std::size_t width, ouro_key_type type) { return kernel<Avx2>(width, type); }

}  // namespace ouro::index
