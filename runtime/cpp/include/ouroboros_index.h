/* A learned index over the host's own sorted array of keys.
 *
 * If it is built from those keys, or loads with them, then for every possible key, present, absent
 * or repeated, the true lower bound is within `epsilon` of the prediction, and lookups are exact.
 */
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

typedef enum ouro_key_type {
  OURO_KEY_UINT64 = 0,
  OURO_KEY_INT64 = 1,
  OURO_KEY_FLOAT64 = 2, /* -0 equals 0, and NaN is no key. */
  OURO_KEY_BYTES = 3    /* In the order of memcmp, with a prefix before what it starts. */
} ouro_key_type;

typedef struct ouro_bytes {
  const void* data;
  size_t size;
} ouro_bytes;

/* An array of uint64_t, int64_t, double or ouro_bytes. */
typedef struct ouro_keys {
  ouro_key_type type;
  size_t count;
  const void* data;
} ouro_keys;

/* Fit an index to sorted keys in one pass, and check it as a load does. The array, and any bytes
 * that it points to, must outlive the index and not change. `epsilon` is from 1 to 2^20, or 0 for
 * 16. Of the options, `require` and `kernel` count. */
OURO_API ouro_status ouro_index_build(const ouro_keys* keys, size_t epsilon,
                                      const ouro_options* options, ouro_index** index,
                                      ouro_error* error);

/* Write its bundle, which has no signature. *size is the room in `buffer`, and receives the size of
 * the bundle. With a null `buffer`, that is all; too little room is OURO_ERROR_LIMIT. */
OURO_API ouro_status ouro_index_serialize(const ouro_index* index, void* buffer, size_t* size,
                                          ouro_error* error);

/* Read a bundle and check its proof against `keys`, which must last as for a build. Of the options,
 * `require`, `signers`, `digest`, `kernel` and `max_bytes` count.
 *
 * With null `keys` the claim about the keys is NOT checked. Then ouro_index_keys_checked is 0,
 * windows carry no guarantee, and the other lookups fail. */
OURO_API ouro_status ouro_index_open(const char* path, const ouro_keys* keys,
                                     const ouro_options* options, ouro_index** index,
                                     ouro_error* error);
OURO_API ouro_status ouro_index_open_memory(const void* bytes, size_t size, const ouro_keys* keys,
                                            const ouro_options* options, ouro_index** index,
                                            ouro_error* error);

/* The same, for uint64 keys. */
OURO_API ouro_status ouro_index_load(const char* path, const uint64_t* keys, size_t count,
                                     const ouro_options* options, ouro_index** index,
                                     ouro_error* error);
OURO_API ouro_status ouro_index_load_memory(const void* bytes, size_t size, const uint64_t* keys,
                                            size_t count, const ouro_options* options,
                                            ouro_index** index, ouro_error* error);

/* Null is allowed here, and in none of the calls below that return no status. They take no lock and
 * allocate nothing. */
OURO_API void ouro_index_free(ouro_index* index);

/* The number of keys below `key`: the position of the first that is not, as std::lower_bound.
 * SIZE_MAX for a NaN, or if the index has no keys of that type. */
OURO_API size_t ouro_index_lower_bound(const ouro_index* index, uint64_t key);
OURO_API size_t ouro_index_lower_bound_int64(const ouro_index* index, int64_t key);
OURO_API size_t ouro_index_lower_bound_double(const ouro_index* index, double key);
OURO_API size_t ouro_index_lower_bound_bytes(const ouro_index* index, const void* key, size_t size);

/* For each of the `queries`, in any order: the number of keys below it, or with `or_equal`, of
 * those up to it. For numbers this is several times faster than one call for each. Another type
 * than the index's is OURO_ERROR_ARGUMENT, and a NaN is OURO_ERROR_NAN; then nothing is written.
 * The results must not overlap the queries. */
OURO_API ouro_status ouro_index_search(const ouro_index* index, const ouro_keys* queries,
                                       int or_equal, size_t* positions);

/* For each, at most 2 * epsilon keys, whose lower bound for it is that of the whole array; it may
 * be `end`. This reads no key, so it suits keys that are costly to reach. It fails as above. */
OURO_API ouro_status ouro_index_windows(const ouro_index* index, const ouro_keys* queries,
                                        ouro_span* windows);

/* Those two for uint64 keys; and the keys from `low` to `high`, both included. Where they fail,
 * every position is SIZE_MAX. */
OURO_API void ouro_index_lower_bounds(const ouro_index* index, const uint64_t* queries,
                                      size_t count, size_t* positions);
OURO_API ouro_span ouro_index_window(const ouro_index* index, uint64_t key);
OURO_API ouro_span ouro_index_range(const ouro_index* index, uint64_t low, uint64_t high);

OURO_API ouro_key_type ouro_index_key_type(const ouro_index* index);
OURO_API int ouro_index_keys_checked(const ouro_index* index);
OURO_API size_t ouro_index_key_count(const ouro_index* index);
OURO_API size_t ouro_index_epsilon(const ouro_index* index);
OURO_API size_t ouro_index_bytes(const ouro_index* index); /* In memory, without the keys. */
OURO_API const char* ouro_index_spec_text(const ouro_index* index);
OURO_API const char* ouro_index_digest(const ouro_index* index);
OURO_API const char* ouro_index_notes(const ouro_index* index);
OURO_API const char* ouro_index_kernel_name(const ouro_index* index);

#ifdef __cplusplus
}
#endif

#endif /* OUROBOROS_INDEX_H */
