// An owner for the handle of ouroboros_map.h, which documents the calls.
#ifndef OUROBOROS_MAP_HPP
#define OUROBOROS_MAP_HPP

#include <cstdint>
#include <new>
#include <optional>
#include <type_traits>

#include "ouroboros.hpp"
#include "ouroboros_map.h"

namespace ouroboros {

// `Key` is std::uint64_t, std::int64_t or double.
template <class Key = std::uint64_t>
class Map {
 public:
  explicit Map(const ouro_options& options = Options())
      : map_(detail::load<ouro_map>(ouro_map_create, nullptr, nullptr, std::size_t{0}, &options)) {}

  // If it throws std::bad_alloc, the map is as it was.
  void insert(Key key, std::uint64_t value) {
    if (ouro_map_insert(get(), coded(key), value) != OURO_OK) throw std::bad_alloc();
  }
  bool erase(Key key) noexcept { return ouro_map_erase(get(), coded(key)) != 0; }

  std::optional<std::uint64_t> find(Key key) const noexcept {
    std::uint64_t value = 0;
    return ouro_map_find(get(), coded(key), &value) != 0 ? std::optional(value) : std::nullopt;
  }

  // Calls `visit(key, value)` for each entry from `low` to `high`, both included.
  template <class Visit>
  void scan(Key low, Key high, Visit visit) const {
    constexpr std::size_t kRoom = 128;
    std::uint64_t keys[kRoom], values[kRoom];
    for (std::uint64_t from = coded(low);; from = keys[kRoom - 1] + 1) {
      const std::size_t count = ouro_map_scan(get(), from, coded(high), keys, values, kRoom);
      for (std::size_t k = 0; k < count; ++k) visit(decoded(keys[k]), values[k]);
      if (count < kRoom || keys[kRoom - 1] == coded(high)) return;
    }
  }

  std::size_t size() const noexcept { return ouro_map_count(get()); }
  ouro_map* get() noexcept { return map_.get(); }
  const ouro_map* get() const noexcept { return map_.get(); }

 private:
  static_assert(std::is_arithmetic_v<Key> && sizeof(Key) == 8);

  struct Free {
    void operator()(ouro_map* map) const noexcept { ouro_map_free(map); }
  };

  static std::uint64_t coded(std::uint64_t key) noexcept { return key; }
  static std::uint64_t coded(std::int64_t key) noexcept { return ouro_key_of_int64(key); }
  static std::uint64_t coded(double key) noexcept { return ouro_key_of_double(key); }

  static Key decoded(std::uint64_t key) noexcept {
    if constexpr (std::is_floating_point_v<Key>) {
      return ouro_double_of_key(key);
    } else if constexpr (std::is_signed_v<Key>) {
      return ouro_int64_of_key(key);
    } else {
      return key;
    }
  }

  std::unique_ptr<ouro_map, Free> map_;
};

}  // namespace ouroboros

#endif  // OUROBOROS_MAP_HPP
