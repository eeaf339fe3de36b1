/* A learned index over the host's own sorted array of uint64 keys.
 *
 * If it loads with those keys, then for every one of the 2^64 keys, present, absent or repeated,
 * the true lower bound is within `epsilon` of the prediction, and lookups are exact. */
#ifndef OUROBOROS_INDEX_H
#define OUROBOROS_INDEX_H

#include "ouroboros.h"

#ifdef __cplusplus
extern "C" {
#endif

/* It never changes after loading, so any number of threads may share one. */
typedef struct ouro_index ouro_index;

/* Positions from `begin` up to, and without, `end`. */
typedef struct ouro_span {
  size_t begin, end;
} ouro_span;

/* Read a bundle and check its proof against `keys`, which must outlive the index and not change.
 * Of the options, `require`, `signers`, `digest`, `kernel` and `max_bytes` count.
 *
 * With null `keys` the claim about the keys is NOT checked. Then ouro_index_keys_checked is 0,
 * ouro_index_window carries no guarantee, and the other lookups give SIZE_MAX. */
OURO_API ouro_status ouro_index_load(const char* path, const uint64_t* keys, size_t count,
                                     const ouro_options* options, ouro_index** index,
                                     ouro_error* error);
OURO_API ouro_status ouro_index_load_memory(const void* bytes, size_t size, const uint64_t* keys,
                                            size_t count, const ouro_options* options,
                                            ouro_index** index, ouro_error* error);

/* Null is allowed here, and in none of the calls below. They take no lock and allocate nothing. */
OURO_API void ouro_index_free(ouro_index* index);

/* The number of keys below `key`: the position of the first that is not, as std::lower_bound. */
OURO_API size_t ouro_index_lower_bound(const ouro_index* index, uint64_t key);

/* The same for `count` queries in any order, several times faster. */
OURO_API void ouro_index_lower_bounds(const ouro_index* index, const uint64_t* queries,
                                      size_t count, size_t* positions);

/* The keys from `low` to `high`, both included. */
OURO_API ouro_span ouro_index_range(const ouro_index* index, uint64_t low, uint64_t high);

/* At most 2 * epsilon keys, whose lower bound for `key` is that of the whole array; it may be
 * `end`. This reads no key, so it suits keys that are costly to reach. */
OURO_API ouro_span ouro_index_window(const ouro_index* index, uint64_t key);

OURO_API int ouro_index_keys_checked(const ouro_index* index);
OURO_API size_t ouro_index_key_count(const ouro_index* index);
OURO_API size_t ouro_index_epsilon(const ouro_index* index);
OURO_API size_t ouro_index_bytes(const ouro_index* index); /* In memory, without the keys. */
OURO_API const char* ouro_index_spec_text(const ouro_index* index);
OURO_API const char* ouro_index_digest(
    const ouro_index* index); /* Of the bundle that was loaded. */
OURO_API const char* ouro_index_notes(const ouro_index* index);
OURO_API const char* ouro_index_kernel_name(const ouro_index* index);

#ifdef __cplusplus
}
#endif

#endif /* OUROBOROS_INDEX_H */
