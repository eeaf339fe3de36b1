// The C API of the index.
#include <algorithm>
#include <memory>
#include <utility>

#include "check.h"
#include "common/writing.h"
#include "index.h"

using namespace ouro::index;
using ouro::structure::fail;
using ouro::structure::loaded;
using ouro::structure::Parts;
using ouro::structure::reported;

namespace {

constexpr std::size_t kDefaultEpsilon = 16;
constexpr ouro_span kNoSpan{SIZE_MAX, SIZE_MAX};

ouro_status fault_in(const ouro_index* index, const ouro_keys* queries,
                     const void* results) noexcept {
  if (index == nullptr || queries == nullptr || queries->type != index->keys.type)
    return OURO_ERROR_ARGUMENT;
  if (queries->count > 0 && (queries->data == nullptr || results == nullptr))
    return OURO_ERROR_ARGUMENT;
  for (std::size_t at = 0; queries->type == OURO_KEY_FLOAT64 && at < queries->count; ++at) {
    if (Numbers(*queries).is_nan(at)) return OURO_ERROR_NAN;
  }
  for (std::size_t at = 0; queries->type == OURO_KEY_BYTES && at < queries->count; ++at) {
    const ouro_bytes& text = static_cast<const ouro_bytes*>(queries->data)[at];
    if (text.data == nullptr && text.size > 0) return OURO_ERROR_ARGUMENT;
  }
  return OURO_OK;
}

[[gnu::always_inline]] inline std::size_t one(const ouro_index* index, ouro_key_type type,
                                              Key key) {
  return index->searches == type ? index->numbers->kernel.one(index->numbers->tables, key)
                                 : SIZE_MAX;
}

}  // namespace

extern "C" {

ouro_status ouro_index_build(const ouro_keys* keys, size_t epsilon, const ouro_options* options,
                             ouro_index** index, ouro_error* error) {
  return loaded(index, error, [&] {
    if (keys == nullptr) fail(OURO_ERROR_ARGUMENT, "the keys are null");
    if (epsilon > kMaxEpsilon) fail(OURO_ERROR_ARGUMENT, "epsilon is above 2^20");
    check_sorted(*keys);
    // By way of its bundle, so that what was fitted meets every test that a file does.
    const std::string file =
        Contents::fitted(*keys, epsilon != 0 ? epsilon : kDefaultEpsilon).bundle();
    ouroboros::Options any_size;
    any_size.max_bytes = UINT64_MAX;
    return std::make_unique<ouro_index>(
        Contents::read(Parts(file.data(), file.size(), "index", &any_size)), keys, options);
  });
}

ouro_status ouro_index_serialize(const ouro_index* index, void* buffer, size_t* size,
                                 ouro_error* error) {
  return reported(error, [&] {
    if (index == nullptr || size == nullptr) fail(OURO_ERROR_ARGUMENT, "an argument is null");
    ouro::structure::hand_over(index->bundle(), buffer, *size);
  });
}

ouro_status ouro_index_open(const char* path, const ouro_keys* keys, const ouro_options* options,
                            ouro_index** index, ouro_error* error) {
  return loaded(index, error, [&] {
    return std::make_unique<ouro_index>(Contents::read(Parts(path, "index", options)), keys,
                                        options);
  });
}

ouro_status ouro_index_open_memory(const void* bytes, size_t size, const ouro_keys* keys,
                                   const ouro_options* options, ouro_index** index,
                                   ouro_error* error) {
  return loaded(index, error, [&] {
    return std::make_unique<ouro_index>(Contents::read(Parts(bytes, size, "index", options)), keys,
                                        options);
  });
}

ouro_status ouro_index_load(const char* path, const uint64_t* keys, size_t count,
                            const ouro_options* options, ouro_index** index, ouro_error* error) {
  const ouro_keys all{OURO_KEY_UINT64, count, keys};
  return ouro_index_open(path, keys != nullptr ? &all : nullptr, options, index, error);
}

ouro_status ouro_index_load_memory(const void* bytes, size_t size, const uint64_t* keys,
                                   size_t count, const ouro_options* options, ouro_index** index,
                                   ouro_error* error) {
  const ouro_keys all{OURO_KEY_UINT64, count, keys};
  return ouro_index_open_memory(bytes, size, keys != nullptr ? &all : nullptr, options, index,
                                error);
}

void ouro_index_free(ouro_index* index) { delete index; }

size_t ouro_index_lower_bound(const ouro_index* index, uint64_t key) {
  return one(index, OURO_KEY_UINT64, key);
}

size_t ouro_index_lower_bound_int64(const ouro_index* index, int64_t key) {
  return one(index, OURO_KEY_INT64, ouro_key_of_int64(key));
}

size_t ouro_index_lower_bound_double(const ouro_index* index, double key) {
  const Key ordered = ouro_key_of_double(key);
  return Numbers::is_of_nan(ordered) ? SIZE_MAX : one(index, OURO_KEY_FLOAT64, ordered);
}

size_t ouro_index_lower_bound_bytes(const ouro_index* index, const void* key, size_t size) {
  if (key == nullptr && size > 0) return SIZE_MAX;
  return index->searches == OURO_KEY_BYTES ? index->texts->lower_bound(text_of({key, size}))
                                           : SIZE_MAX;
}

ouro_status ouro_index_search(const ouro_index* index, const ouro_keys* queries, int or_equal,
                              size_t* positions) {
  if (const ouro_status fault = fault_in(index, queries, positions)) return fault;
  if (index->searches < 0) return OURO_ERROR_ARGUMENT;
  if (or_equal != 0 && queries->count > 0 && queries->data == positions) return OURO_ERROR_ARGUMENT;
  index->count_below(*queries, positions);
  for (size_t at = 0; or_equal != 0 && at < queries->count; ++at) {
    positions[at] = index->past_equals(*queries, at, positions[at]);
  }
  return OURO_OK;
}

ouro_status ouro_index_windows(const ouro_index* index, const ouro_keys* queries,
                               ouro_span* windows) {
  if (const ouro_status fault = fault_in(index, queries, windows)) return fault;
  for (size_t at = 0; at < queries->count; ++at) windows[at] = index->window(*queries, at);
  return OURO_OK;
}

void ouro_index_lower_bounds(const ouro_index* index, const uint64_t* queries, size_t count,
                             size_t* positions) {
  const ouro_keys all{OURO_KEY_UINT64, count, queries};
  if (ouro_index_search(index, &all, 0, positions) != OURO_OK)
    std::fill_n(positions, count, SIZE_MAX);
}

ouro_span ouro_index_window(const ouro_index* index, uint64_t key) {
  return index->keys.type == OURO_KEY_UINT64 ? index->window({OURO_KEY_UINT64, 1, &key}, 0)
                                             : kNoSpan;
}

ouro_span ouro_index_range(const ouro_index* index, uint64_t low, uint64_t high) {
  const size_t begin = ouro_index_lower_bound(index, low);
  if (low > high || begin == SIZE_MAX) return {begin, begin};
  return {begin, high == UINT64_MAX ? index->keys.count : ouro_index_lower_bound(index, high + 1)};
}

ouro_key_type ouro_index_key_type(const ouro_index* index) { return index->keys.type; }
int ouro_index_keys_checked(const ouro_index* index) { return index->searches >= 0; }
size_t ouro_index_key_count(const ouro_index* index) { return index->keys.count; }
size_t ouro_index_epsilon(const ouro_index* index) { return index->epsilon; }
const char* ouro_index_spec_text(const ouro_index* index) { return index->spec_text.c_str(); }
const char* ouro_index_digest(const ouro_index* index) { return index->digest.c_str(); }
const char* ouro_index_notes(const ouro_index* index) { return index->notes.c_str(); }
const char* ouro_index_kernel_name(const ouro_index* index) { return index->kernel_name; }

size_t ouro_index_bytes(const ouro_index* index) {
  return index->texts ? index->texts->bytes() : index->numbers->bytes();
}

}  // extern "C"
