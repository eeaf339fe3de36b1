// An owner for the handle of ouroboros_index.h, which documents the calls. Loading throws.
#ifndef OUROBOROS_INDEX_HPP
#define OUROBOROS_INDEX_HPP

#include <cstdint>

#include "ouroboros.hpp"
#include "ouroboros_index.h"

namespace ouroboros {

// The keys must outlive it, and not change. Threads may share one.
class Index {
 public:
  static Index load(const std::string& path, const std::uint64_t* keys, std::size_t count,
                    const ouro_options& options = Options()) {
    return Index(detail::load<ouro_index>(ouro_index_load, path.c_str(), keys, count, &options));
  }
  static Index load_memory(std::string_view bytes, const std::uint64_t* keys, std::size_t count,
                           const ouro_options& options = Options()) {
    return Index(detail::load<ouro_index>(ouro_index_load_memory, bytes.data(), bytes.size(), keys,
                                          count, &options));
  }

  std::size_t lower_bound(std::uint64_t key) const noexcept {
    return ouro_index_lower_bound(get(), key);
  }
  void lower_bounds(const std::uint64_t* queries, std::size_t count,
                    std::size_t* positions) const noexcept {
    ouro_index_lower_bounds(get(), queries, count, positions);
  }
  ouro_span range(std::uint64_t low, std::uint64_t high) const noexcept {
    return ouro_index_range(get(), low, high);
  }
  ouro_span window(std::uint64_t key) const noexcept { return ouro_index_window(get(), key); }

  const ouro_index* get() const noexcept { return index_.get(); }

 private:
  struct Free {
    void operator()(ouro_index* index) const noexcept { ouro_index_free(index); }
  };

  explicit Index(ouro_index* index) : index_(index) {
    if (ouro_index_keys_checked(index) == 0) throw Error(OURO_ERROR_ARGUMENT, "the keys are null");
  }

  std::unique_ptr<ouro_index, Free> index_;
};

}  // namespace ouroboros

#endif  // OUROBOROS_INDEX_HPP
