#include <immintrin.h>

#include "lookup.h"

namespace ouro::index {
namespace {

struct Avx512 {
  template <std::int64_t N>
  OURO_HOT static std::int64_t below(const Key* keys, Key key) {
    const __m512i query = _mm512_set1_epi64(static_cast<long long>(key));
    const auto eight = [&](std::int64_t i) {
      return _mm512_cmpgt_epu64_mask(query, _mm512_loadu_si512(keys + i));
    };
    std::int64_t count = 0;
    for (std::int64_t i = 0; i < N; i += 16) {
      count += __builtin_popcountll(_mm512_kunpackb(eight(i + 8), eight(i)));
    }
    return count;
  }
};

}  // namespace

Kernel avx512_kernel(std::size_t width) { return kernel<Avx512>(width); }

}  // namespace ouro::index
