// An owner for the handle of ouroboros_index.h, which documents the calls.
#ifndef OUROBOROS_INDEX_HPP
#define OUROBOROS_INDEX_HPP

#include <cstdint>
#include <string>
#include <type_traits>

#include "ouroboros.hpp"
#include "ouroboros_index.h"

namespace ouroboros {

// An index that has been checked against its keys, which must outlive it. `Key` is std::uint64_t,
// std::int64_t, double or ouro_bytes.
template <class Key>
class IndexOf {
 public:
  static IndexOf build(const Key* keys, std::size_t count, std::size_t epsilon = 0,
                       const ouro_options& options = Options()) {
    const ouro_keys all = array(keys, count);
    return IndexOf(detail::load<ouro_index>(ouro_index_build, &all, epsilon, &options));
  }
  static IndexOf load(const std::string& path, const Key* keys, std::size_t count,
                      const ouro_options& options = Options()) {
    const ouro_keys all = array(keys, count);
    return IndexOf(detail::load<ouro_index>(ouro_index_open, path.c_str(), &all, &options));
  }
  static IndexOf load_memory(std::string_view bytes, const Key* keys, std::size_t count,
                             const ouro_options& options = Options()) {
    const ouro_keys all = array(keys, count);
    return IndexOf(detail::load<ouro_index>(ouro_index_open_memory, bytes.data(), bytes.size(),
                                            &all, &options));
  }

  std::string serialize() const {
    std::size_t size = 0;
    detail::call(ouro_index_serialize, get(), nullptr, &size);
    std::string bundle(size, '\0');
    detail::call(ouro_index_serialize, get(), bundle.data(), &size);
    return bundle;
  }

  // For a NaN, each position is SIZE_MAX.
  std::size_t lower_bound(Key key) const noexcept {
    if constexpr (kType == OURO_KEY_BYTES) {
      return ouro_index_lower_bound_bytes(get(), key.data, key.size);
    } else if constexpr (kType == OURO_KEY_FLOAT64) {
      return ouro_index_lower_bound_double(get(), key);
    } else if constexpr (kType == OURO_KEY_INT64) {
      return ouro_index_lower_bound_int64(get(), key);
    } else {
      return ouro_index_lower_bound(get(), key);
    }
  }
  void lower_bounds(const Key* queries, std::size_t count, std::size_t* positions) const noexcept {
    const ouro_keys all = array(queries, count);
    if (ouro_index_search(get(), &all, 0, positions) == OURO_OK) return;
    for (std::size_t k = 0; k < count; ++k) positions[k] = lower_bound(queries[k]);
  }
  ouro_span range(Key low, Key high) const noexcept {
    const ouro_keys last = array(&high, 1);
    ouro_span span{lower_bound(low), 0};
    if (ouro_index_search(get(), &last, 1, &span.end) != OURO_OK) return {SIZE_MAX, SIZE_MAX};
    return {span.begin, span.end < span.begin ? span.begin : span.end};
  }
  ouro_span window(Key key) const noexcept {
    const ouro_keys one = array(&key, 1);
    ouro_span span{SIZE_MAX, SIZE_MAX};
    ouro_index_windows(get(), &one, &span);
    return span;
  }

  const ouro_index* get() const noexcept { return index_.get(); }

 private:
  static_assert(std::is_same_v<Key, ouro_bytes> || (std::is_arithmetic_v<Key> && sizeof(Key) == 8));
  static constexpr ouro_key_type kType =
      std::is_integral_v<Key> ? (std::is_signed_v<Key> ? OURO_KEY_INT64 : OURO_KEY_UINT64)
                              : (std::is_floating_point_v<Key> ? OURO_KEY_FLOAT64 : OURO_KEY_BYTES);

  struct Free {
    void operator()(ouro_index* index) const noexcept { ouro_index_free(index); }
  };

  static ouro_keys array(const Key* keys, std::size_t count) noexcept {
    return {kType, count, keys};
  }
  explicit IndexOf(ouro_index* index) noexcept : index_(index) {}

  std::unique_ptr<ouro_index, Free> index_;
};

using Index = IndexOf<std::uint64_t>;

}  // namespace ouroboros

#endif  // OUROBOROS_INDEX_HPP
