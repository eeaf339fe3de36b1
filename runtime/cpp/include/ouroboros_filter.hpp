// An owner for the handle of ouroboros_filter.h, which documents the calls. A failure throws.
#ifndef OUROBOROS_FILTER_HPP
#define OUROBOROS_FILTER_HPP

#include <cstdint>

#include "ouroboros.hpp"
#include "ouroboros_filter.h"

namespace ouroboros {

// Threads may share one, except that an insert must run alone.
class Filter {
 public:
  static Filter load(const std::string& path, const ouro_filter_keys* keys,
                     const ouro_options& options = Options()) {
    return Filter(detail::load<ouro_filter>(ouro_filter_load, path.c_str(), keys, &options));
  }
  static Filter load_memory(std::string_view bytes, const ouro_filter_keys* keys,
                            const ouro_options& options = Options()) {
    return Filter(detail::load<ouro_filter>(ouro_filter_load_memory, bytes.data(), bytes.size(),
                                            keys, &options));
  }
  static Filter build(const ouro_filter_keys* keys, const ouro_filter_settings& settings) {
    return Filter(detail::load<ouro_filter>(ouro_filter_build, keys, &settings));
  }

  bool contains_row(const double* row) const {
    return answer(ouro_filter_contains_row(get(), row));
  }
  bool contains_uint64(std::uint64_t key) const {
    return answer(ouro_filter_contains_uint64(get(), key));
  }
  bool contains_bytes(std::string_view key, const double* features = nullptr) const {
    return answer(ouro_filter_contains_bytes(get(), key.data(), key.size(), features));
  }
  void query(const ouro_filter_keys& queries, std::uint8_t* answers) const {
    const ouro_status status = ouro_filter_query(get(), &queries, answers);
    if (status != OURO_OK) throw Error(status, "the queries do not suit this filter");
  }

  void insert(const ouro_filter_keys& keys) {
    detail::call(ouro_filter_insert, filter_.get(), &keys);
  }
  std::string serialize(std::string_view source = {}) const {
    std::size_t size = 0;
    detail::call(ouro_filter_serialize, get(), source.data(), source.size(), nullptr, &size);
    std::string bundle(size, '\0');
    detail::call(ouro_filter_serialize, get(), source.data(), source.size(), bundle.data(), &size);
    return bundle;
  }

  const ouro_filter* get() const noexcept { return filter_.get(); }

 private:
  struct Free {
    void operator()(ouro_filter* filter) const noexcept { ouro_filter_free(filter); }
  };

  explicit Filter(ouro_filter* filter) noexcept : filter_(filter) {}

  static bool answer(int found) {
    if (found < 0) throw Error(OURO_ERROR_ARGUMENT, "the filter's keys are of another kind");
    return found != 0;
  }

  std::unique_ptr<ouro_filter, Free> filter_;
};

}  // namespace ouroboros

#endif  // OUROBOROS_FILTER_HPP
