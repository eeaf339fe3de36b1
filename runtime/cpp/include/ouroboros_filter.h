/* A set with false positives: a plain hashed filter, or a learned model between two of them.
 *
 * If it loads with its keys, it answers 1 for each of them, on every kernel and with flush-to-zero
 * on or off; so it does for every inserted key. For other queries from the distribution in its
 * spec, the share that the model passes is proved, and the hashed filters have the rate that is
 * expected of a good hash. Queries need the default rounding mode. */
#ifndef OUROBOROS_FILTER_H
#define OUROBOROS_FILTER_H

#include "ouroboros.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Threads may share one, except that an insert must run alone. */
typedef struct ouro_filter ouro_filter;

/* Any number of keys, of the filter's own kind. Fields that the kind does not use are zero.
 *
 *   columns  `numbers`, compared as float64, with -0 equal to 0
 *   uint64   `integers`
 *   bytes    `bytes` and `offsets`; and features in `numbers`, which the key must determine */
typedef struct ouro_filter_keys {
  size_t count;
  size_t width;          /* Columns, or features. */
  const double* numbers; /* count * width, key after key. */
  const uint64_t* integers;
  const void* bytes;
  const size_t* offsets; /* count + 1. Key k is from offsets[k] up to offsets[k + 1]. */
} ouro_filter_keys;

/* Read a bundle, check its proof and its rate, and confirm each of `keys`, which are not used after
 * the call. Of the options, `require`, `signers`, `digest`, `kernel`, `work_limit` and `max_bytes`
 * count.
 *
 * With null `keys` the claim about the keys is NOT checked, and ouro_filter_keys_checked is 0. */
OURO_API ouro_status ouro_filter_load(const char* path, const ouro_filter_keys* keys,
                                      const ouro_options* options, ouro_filter** filter,
                                      ouro_error* error);
OURO_API ouro_status ouro_filter_load_memory(const void* bytes, size_t size,
                                             const ouro_filter_keys* keys,
                                             const ouro_options* options, ouro_filter** filter,
                                             ouro_error* error);

typedef struct ouro_filter_settings {
  const char* kind;  /* Of key: "columns", "uint64" or "bytes". */
  double fpr;        /* The rate of false positives, for any queries: from 1e-9 to 0.5. */
  uint64_t capacity; /* The keys to make room for, in all. 0 gives the smallest filter. */
  uint64_t seed;     /* Of the hash. */
  const char* names; /* Of the columns or features, one a line. Null gives x0, x1 and so on. */
} ouro_filter_settings;

/* Build a plain filter, and check it with its keys as a load does. They may repeat, and are not
 * used after the call. With null `keys` or none it starts empty, with room for `capacity` or else
 * 1024. Past its capacity any filter still takes keys, but queries and memory cost more. */
OURO_API ouro_status ouro_filter_build(const ouro_filter_keys* keys,
                                       const ouro_filter_settings* settings, ouro_filter** filter,
                                       ouro_error* error);

/* Null is allowed here, and in none of the calls below that return no status. */
OURO_API void ouro_filter_free(ouro_filter* filter);

/* 0 if it is no key, and 1 if it may be one; or -1, if the filter's keys are of another kind.
 * `row` and `features` hold ouro_filter_width numbers, and a NaN among them gives 0.
 * Queries take no lock and allocate nothing. */
OURO_API int ouro_filter_contains_row(const ouro_filter* filter, const double* row);
OURO_API int ouro_filter_contains_uint64(const ouro_filter* filter, uint64_t key);
OURO_API int ouro_filter_contains_bytes(const ouro_filter* filter, const void* key, size_t size,
                                        const double* features);

/* The same answers for many queries, sooner. */
OURO_API ouro_status ouro_filter_query(const ouro_filter* filter, const ouro_filter_keys* queries,
                                       uint8_t* answers);

/* Add keys from anywhere, also outside the box. The filter grows, so that however many there are,
 * the expected rate stays within 1.1 times the spec's. A NaN is OURO_ERROR_NAN, and then
 * nothing is added. After OURO_ERROR_MEMORY some of the keys have been added. */
OURO_API ouro_status ouro_filter_insert(ouro_filter* filter, const ouro_filter_keys* keys,
                                        ouro_error* error);

/* Write a checked bundle with the inserted keys. A learned filter does not keep its certificate, so
 * it needs `source`, the bundle that it was loaded from; for a plain one that may be null. *size is
 * the room in `buffer`, and receives the size of the new bundle. With a null `buffer`, that is all;
 * too little room is OURO_ERROR_LIMIT. The new bundle has no signature. */
OURO_API ouro_status ouro_filter_serialize(const ouro_filter* filter, const void* source,
                                           size_t source_size, void* buffer, size_t* size,
                                           ouro_error* error);

/* Proved: the most that the model passes of the spec's queries. 1 if there is no model, or if the
 * bundle withholds its sample. The expected rate then rests on the share that it states. */
OURO_API double ouro_filter_proved_share(const ouro_filter* filter);

/* Expected false positives, from the bits that are set now: among the spec's queries, and among
 * queries that the model all passes, such as those close to keys. */
OURO_API double ouro_filter_expected_rate(const ouro_filter* filter);
OURO_API double ouro_filter_worst_rate(const ouro_filter* filter);

OURO_API int ouro_filter_keys_checked(const ouro_filter* filter);
OURO_API size_t ouro_filter_width(const ouro_filter* filter); /* Columns, or features. */
OURO_API size_t ouro_filter_bytes(const ouro_filter* filter); /* In memory, with the weights. */
OURO_API const char* ouro_filter_spec_text(const ouro_filter* filter);
OURO_API const char* ouro_filter_digest(
    const ouro_filter* filter); /* Of the bundle that was loaded. */
OURO_API const char* ouro_filter_notes(const ouro_filter* filter);
OURO_API const char* ouro_filter_kernel_name(const ouro_filter* filter);

#ifdef __cplusplus
}
#endif

#endif /* OUROBOROS_FILTER_H */
