/* Reads the parts of a bundle that is no model, for loaders such as those of the index and the
 * filter. It confirms the layout, the version, the digest and the kind, and proves nothing. */
#ifndef OUROBOROS_PARTS_H
#define OUROBOROS_PARTS_H

#include "ouroboros.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct ouro_parts ouro_parts;

/* As ouro_load and ouro_load_memory, but `bytes` must outlive the parts. Of the options, only
 * `signers`, `digest` and `max_bytes` count. */
OURO_API ouro_status ouro_parts_load(const char* path, const char* kind,
                                     const ouro_options* options, ouro_parts** parts,
                                     ouro_error* error);
OURO_API ouro_status ouro_parts_load_memory(const void* bytes, size_t size, const char* kind,
                                            const ouro_options* options, ouro_parts** parts,
                                            ouro_error* error);

/* Takes an entry out, once: a tensor with one dimension and a `type` such as "U8" or "F64", or the
 * UTF-8 of a metadata entry if `type` is null. `data` is not aligned, and lives as long as the
 * parts. */
OURO_API ouro_status ouro_parts_take(ouro_parts* parts, const char* name, const char* type,
                                     const void** data, size_t* count, ouro_error* error);

/* As ouro_digest. It lives as long as the parts. */
OURO_API const char* ouro_parts_own_digest(const ouro_parts* parts);

/* Fails if an entry has not been taken. */
OURO_API ouro_status ouro_parts_finish(const ouro_parts* parts, ouro_error* error);

OURO_API void ouro_parts_free(ouro_parts* parts);

/* Fails unless what is `proved` implies what is `required`, which may be null. Both are JSON
 * objects with the same keys in the same order. A number there is a most, and a proved null stands
 * for anything. Other values must be equal. */
OURO_API ouro_status ouro_parts_require(const char* proved, const char* required,
                                        ouro_error* error);

/* The checked weights of a model that such a bundle holds. They live as long as the model. */
typedef struct ouro_layer {
  size_t inputs, outputs;
  const float* weight; /* outputs * inputs, neuron after neuron. */
  const float* bias;
  const char* activation; /* Such as "relu". */
} ouro_layer;

/* Past the last layer, or unless the model is a plain chain of layers in "float32" over a box:
 * OURO_ERROR_ARGUMENT, and null. */
OURO_API ouro_status ouro_layer_of(const ouro_model* model, size_t index, ouro_layer* layer);
OURO_API const float* ouro_centre_of(const ouro_model* model);

/* For writers: the SHA-256 of `bytes` in hexadecimal, with no zero after it. `digits` may lie
 * inside `bytes`. */
#define OURO_DIGEST_DIGITS 64
OURO_API ouro_status ouro_parts_digest(const void* bytes, size_t size, char* digits,
                                       ouro_error* error);

#ifdef __cplusplus
}
#endif

#endif /* OUROBOROS_PARTS_H */
