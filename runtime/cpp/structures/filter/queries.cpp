#include "queries.h"

#include <algorithm>
#include <string_view>
#include <type_traits>

#include "filter.h"

#ifdef OURO_X86_KERNELS
#include <immintrin.h>
#endif

namespace ouro::filter {
namespace {

constexpr std::size_t kBatch = 256;  // Queries that go through one stage together.

// A `Way` says whether the filter has a key. The first three are for one that is only its front.
struct ByFuse {
  static bool has(const ouro_filter& filter, Hash hash, const Key&) noexcept {
    return filter.front.as<Fuse>()->has(hash);
  }
};

struct ByBlock {
  static bool has(const ouro_filter& filter, Hash hash, const Key&) noexcept {
    return filter.front.as<Blocked>()->has(hash);
  }
};

#ifdef OURO_X86_KERNELS
struct ByWideBlock {
  [[gnu::target("avx2")]] static bool has(const ouro_filter& filter, Hash hash,
                                          const Key&) noexcept {
    const Blocked::Block& block = filter.front.as<Blocked>()->block_of(hash);
    const __m256i factors = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(Blocked::kFactors));
    const __m256i products = _mm256_mullo_epi32(factors, _mm256_set1_epi32(static_cast<int>(hash)));
    const __m256i bits = _mm256_sllv_epi32(_mm256_set1_epi32(1), _mm256_srli_epi32(products, 27));
    const __m256i lanes = _mm256_load_si256(reinterpret_cast<const __m256i*>(&block));
    return _mm256_testc_si256(lanes, bits) != 0;
  }
};
#endif

struct ByAllParts {
  static bool has(const ouro_filter& filter, Hash hash, const Key& key) noexcept {
    return filter.contains(hash, key);
  }
};

template <class Way>
int contains_row(const ouro_filter& filter, const double* row) noexcept {
  if (filter.kind != Kind::kColumns) return -1;
  Hash hash = filter.start;
  for (std::size_t i = 0; i < filter.width; ++i) {
    if (row[i] != row[i]) return 0;
    hash = hash_row(hash, row + i, 1);
  }
  return Way::has(filter, hash, {row});
}

template <class Way>
int contains_uint64(const ouro_filter& filter, std::uint64_t key) noexcept {
  if (filter.kind != Kind::kUint64) return -1;
  return Way::has(filter, mix(filter.start ^ key), {nullptr, key});
}

template <class Way>
int contains_bytes(const ouro_filter& filter, const unsigned char* key, std::size_t size,
                   const double* features) noexcept {
  if (filter.kind != Kind::kBytes || (features == nullptr && filter.width > 0)) return -1;
  for (std::size_t i = 0; i < filter.width; ++i) {
    if (features[i] != features[i]) return 0;
  }
  return Way::has(filter, hash_bytes(filter.seed, key, size), {features, 0, key, size});
}

// Each stage lists the queries that go on to the next, so that no branch depends on an answer.
void ask_in_stages(const ouro_filter& filter, const ouro_filter_keys& queries, std::size_t first,
                   const Hash* hashes, std::size_t count, std::uint8_t* answers) noexcept {
  std::uint16_t open[kBatch];
  filter.front.has_each(hashes, count, answers);
  std::size_t passed = 0, refused = 0;
  for (std::size_t k = 0, end = filter.learned() ? count : 0; k < end; ++k) {
    open[passed] = static_cast<std::uint16_t>(k);
    passed += answers[k];
  }
  for (std::size_t k = 0; k < passed; ++k) {
    const std::size_t at = first + open[k];
    open[refused] = open[k];
    refused += !filter.model_passes(key_at(queries, at));
  }
  for (std::size_t k = 0; k < refused; ++k) {
    answers[open[k]] = filter.backup.has(for_stage(hashes[open[k]], 1));
  }
  for (std::size_t k = 0; !filter.inserted.empty() && k < count; ++k) {
    answers[k] = answers[k] != 0 || filter.inserted.has(hashes[k]);
  }
}

template <class Way>
void query(const ouro_filter& filter, const ouro_filter_keys& queries,
           std::uint8_t* answers) noexcept {
  // In one pass over each text, the CPU has to guess its length only once.
  if (std::is_same_v<Way, ByAllParts> && filter.table && filter.kind == Kind::kBytes) {
    for (std::size_t at = 0; at < queries.count; ++at) {
      const Key key = key_at(queries, at);
      answers[at] = contains_bytes<Way>(filter, key.bytes, key.size, key.numbers) > 0;
    }
    return;
  }
  Hash hashes[kBatch];
  std::uint8_t found[kBatch];  // Unlike `answers`, it cannot overlap the filter.
  for (std::size_t first = 0; first < queries.count; first += kBatch) {
    const std::size_t count = std::min(kBatch, queries.count - first);
    hash_keys(queries, filter.kind, filter.seed, first, count, hashes);
    if constexpr (std::is_same_v<Way, ByAllParts>) {
      ask_in_stages(filter, queries, first, hashes, count, found);
    } else {
      for (std::size_t k = 0; k < count; ++k) found[k] = Way::has(filter, hashes[k], {});
    }
    if (has_nan(key_at(queries, first).numbers, count * filter.width)) {
      for (std::size_t k = 0; k < count; ++k) {
        if (has_nan(key_at(queries, first + k).numbers, filter.width)) found[k] = 0;
      }
    }
    std::copy_n(found, count, answers + first);
  }
}

// `Call` as one piece of code, for any CPU or for one with AVX2 and BMI2. Only `wide` gets those
// instructions, so no inline function that other files share does.
template <auto Call>
struct Whole;

template <class Result, class... Arguments, Result (*Call)(Arguments...) noexcept>
struct Whole<Call> {
  [[gnu::flatten]] static Result portable(Arguments... arguments) noexcept {
    return Call(arguments...);
  }
#ifdef OURO_X86_KERNELS
  [[gnu::flatten, gnu::target("avx2,bmi2")]] static Result wide(Arguments... arguments) noexcept {
    return Call(arguments...);
  }
#endif
};

template <class Way>
constexpr Queries kPortable{Whole<contains_row<Way>>::portable,
                            Whole<contains_uint64<Way>>::portable,
                            Whole<contains_bytes<Way>>::portable, Whole<query<Way>>::portable};

#ifdef OURO_X86_KERNELS
template <class Way>
constexpr Queries kWide{Whole<contains_row<Way>>::wide, Whole<contains_uint64<Way>>::wide,
                        Whole<contains_bytes<Way>>::wide, Whole<query<Way>>::wide};
#endif

}  // namespace

const Queries& queries_for(const ouro_filter& filter) noexcept {
  const bool is_alone = !filter.learned() && filter.inserted.empty();
  const bool by_fuse = is_alone && filter.front.as<Fuse>() != nullptr;
  const bool by_block = is_alone && filter.front.as<Blocked>() != nullptr;
#ifdef OURO_X86_KERNELS
  if (std::string_view(filter.kernel_name) == "avx2" && __builtin_cpu_supports("bmi2")) {
    if (by_fuse) return kWide<ByFuse>;
    return by_block ? kWide<ByWideBlock> : kWide<ByAllParts>;
  }
#endif
  if (by_fuse) return kPortable<ByFuse>;
  return by_block ? kPortable<ByBlock> : kPortable<ByAllParts>;
}

}  // namespace ouro::filter
