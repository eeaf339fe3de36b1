#include <immintrin.h>

#include "lookup.h"

namespace ouro::index {
namespace {

struct Avx512 {
  template <std::int64_t N>
  OURO_HOT static std::int64_t below(const Key* keys, Query key) {
    const __m512i query = _mm512_set1_epi64(static_cast<long long>(key.key));
    const __m512i flips = _mm512_set1_epi64(static_cast<long long>(key.flips));
    const auto eight = [&](std::int64_t i) {
      return _mm512_cmpgt_epu64_mask(query, _mm512_loadu_si512(keys + i) ^ flips);
    };
    std::int64_t count = 0;
    for (std::int64_t i = 0; i < N; i += 16) {
      count += __builtin_popcountll(_mm512_kunpackb(eight(i + 8), eight(i)));
    }
    return count;
  }

  static std::size_t in_leaf(const Key* keys, std::size_t count, Key key) noexcept {
    const __m512i query = _mm512_set1_epi64(static_cast<long long>(key));
    const std::uint64_t present = _bzhi_u64(~std::uint64_t{0}, static_cast<unsigned>(count));
    std::size_t below = 0;
    for (std::size_t i = 0; i < kLeafKeys; i += 8) {
      const auto lanes = static_cast<__mmask8>(present >> i);
      const __m512i loaded = _mm512_maskz_loadu_epi64(lanes, keys + (i < count ? i : 0));
      below += static_cast<std::size_t>(
          __builtin_popcount(_mm512_mask_cmpgt_epu64_mask(lanes, query, loaded)));
    }
    return below;
  }
};

}  // namespace

Kernel avx512_kernel(std::size_t width, ouro_key_type type) { return kernel<Avx512>(width, type); }

}  // namespace ouro::index
