// The C API of the index.
#include <algorithm>
#include <memory>

#include "index.h"

using ouro::structure::loaded;
using ouro::structure::Parts;

extern "C" {

ouro_status ouro_index_load(const char* path, const uint64_t* keys, size_t count,
                            const ouro_options* options, ouro_index** index, ouro_error* error) {
  return loaded(index, error, [&] {
    return std::make_unique<ouro_index>(Parts(path, "index", options), keys, count, options);
  });
}

ouro_status ouro_index_load_memory(const void* bytes, size_t size, const uint64_t* keys,
                                   size_t count, const ouro_options* options, ouro_index** index,
                                   ouro_error* error) {
  return loaded(index, error, [&] {
    return std::make_unique<ouro_index>(Parts(bytes, size, "index", options), keys, count, options);
  });
}

void ouro_index_free(ouro_index* index) { delete index; }

size_t ouro_index_lower_bound(const ouro_index* index, uint64_t key) {
  return index->kernel.one(index->tables, key);
}

void ouro_index_lower_bounds(const ouro_index* index, const uint64_t* queries, size_t count,
                             size_t* positions) {
  index->kernel.many(index->tables, queries, count, positions);
}

ouro_span ouro_index_range(const ouro_index* index, uint64_t low, uint64_t high) {
  const size_t begin = ouro_index_lower_bound(index, low);
  if (low > high || ouro_index_keys_checked(index) == 0) return {begin, begin};
  return {begin, high == UINT64_MAX ? index->key_count : ouro_index_lower_bound(index, high + 1)};
}

ouro_span ouro_index_window(const ouro_index* index, uint64_t key) {
  const auto epsilon = static_cast<int64_t>(index->second.epsilon);
  const int64_t predicted = index->kernel.predict(index->tables, key);
  const auto inside = [&](int64_t at) {
    return static_cast<size_t>(std::clamp<int64_t>(at, 0, static_cast<int64_t>(index->key_count)));
  };
  return {inside(predicted - epsilon), inside(predicted + epsilon)};
}

int ouro_index_keys_checked(const ouro_index* index) { return index->tables.keys.keys != nullptr; }
size_t ouro_index_key_count(const ouro_index* index) { return index->key_count; }
size_t ouro_index_epsilon(const ouro_index* index) { return index->second.epsilon; }
const char* ouro_index_spec_text(const ouro_index* index) { return index->spec_text.c_str(); }
const char* ouro_index_digest(const ouro_index* index) { return index->digest.c_str(); }
const char* ouro_index_notes(const ouro_index* index) { return index->notes.c_str(); }
const char* ouro_index_kernel_name(const ouro_index* index) { return index->kernel_name; }

size_t ouro_index_bytes(const ouro_index* index) {
  const auto bytes = [](const auto& values) { return values.size() * sizeof values[0]; };
  return sizeof *index + bytes(index->few_keys) + bytes(index->router.last) +
         bytes(index->router.segments) + bytes(index->second.last) + bytes(index->second.segments);
}

}  // extern "C"
