/* An ordered map from 64-bit keys to 64-bit values. A learned index finds a key's leaf, and is
 * checked each time that it is built, for every possible key. */
#ifndef OUROBOROS_MAP_H
#define OUROBOROS_MAP_H

#include <string.h>

#include "ouroboros.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Threads may share one, except that a call that changes it must run alone. */
typedef struct ouro_map ouro_map;

/* It starts with a copy of `count` entries, which may be 0, in the strict order of their keys. Of
 * the options, `kernel` counts. */
OURO_API ouro_status ouro_map_create(const uint64_t* keys, const uint64_t* values, size_t count,
                                     const ouro_options* options, ouro_map** map,
                                     ouro_error* error);

/* Null is allowed here, and in none of the calls below. */
OURO_API void ouro_map_free(ouro_map* map);

/* Adds an entry, or replaces the key's value. After OURO_ERROR_MEMORY the map is as it was. */
OURO_API ouro_status ouro_map_insert(ouro_map* map, uint64_t key, uint64_t value);

/* 1 if the key was there, and otherwise 0. It cannot fail. */
OURO_API int ouro_map_erase(ouro_map* map, uint64_t key);

/* 1 if the key is there; then `value`, unless it is null, receives its value. */
OURO_API int ouro_map_find(const ouro_map* map, uint64_t key, uint64_t* value);

/* Copies the first `room` entries from `low` to `high`, both included, in order, and returns how
 * many it copied. Either array may be null. To go on, start again just above the last key. */
OURO_API size_t ouro_map_scan(const ouro_map* map, uint64_t low, uint64_t high, uint64_t* keys,
                              uint64_t* values, size_t room);

OURO_API size_t ouro_map_count(const ouro_map* map);
OURO_API size_t ouro_map_bytes(const ouro_map* map); /* It visits every leaf. */

/* Keys of other types, in their own order, and back. -0 becomes 0, and a NaN lies beyond the
 * infinity of its sign. */
static inline uint64_t ouro_key_of_int64(int64_t x) { return (uint64_t)x ^ (uint64_t)1 << 63; }
static inline int64_t ouro_int64_of_key(uint64_t key) { return (int64_t)(key ^ (uint64_t)1 << 63); }

static inline uint64_t ouro_key_of_double(double x) {
  uint64_t bits;
  memcpy(&bits, &x, sizeof bits);
  if (bits << 1 == 0) return UINT64_MAX >> 1;
  return bits >> 63 != 0 ? ~bits : bits | (uint64_t)1 << 63;
}

static inline double ouro_double_of_key(uint64_t key) {
  const uint64_t bits = key >> 63 != 0 ? key << 1 >> 1 : ~key;
  double x = 0;
  if (bits << 1 != 0) memcpy(&x, &bits, sizeof x);
  return x;
}

#ifdef __cplusplus
}
#endif

#endif /* OUROBOROS_MAP_H */
