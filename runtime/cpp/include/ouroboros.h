/* Ouroboros runtime: load a verified network, re-check its proof, and run it.
 *
 * If ouro_load succeeds, the model obeys its specs over the whole declared domain, in the float32
 * or integer arithmetic that really runs. Inference expects the default rounding mode (to nearest);
 * flush-to-zero may be on or off. */
#ifndef OUROBOROS_H
#define OUROBOROS_H

#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__)
#define OURO_API __attribute__((visibility("default")))
#else
#define OURO_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* A checked model. Only its counts change after loading. Any number of threads may share one. */
typedef struct ouro_model ouro_model;
struct ouro_int_network;

typedef enum ouro_status {
  OURO_OK = 0,
  /* From any call. */
  OURO_ERROR_ARGUMENT = 1, /* A null pointer, bad options, or `require` is not a spec text. */
  /* From loading. */
  OURO_ERROR_IO = 2,           /* The file could not be read. */
  OURO_ERROR_MEMORY = 3,       /* Out of memory. */
  OURO_ERROR_FORMAT = 4,       /* Not a well-formed bundle. */
  OURO_ERROR_VERSION = 5,      /* A format version that this runtime does not know. */
  OURO_ERROR_DIGEST = 6,       /* The content does not match its SHA-256, or that is not pinned. */
  OURO_ERROR_LIMIT = 7,        /* Past a size limit or the work limit. */
  OURO_ERROR_PROOF = 8,        /* The certificate does not prove the bundle's specs. */
  OURO_ERROR_REQUIREMENT = 9,  /* It does not prove the required specs, or misses their samples. */
  OURO_ERROR_ARITHMETIC = 10,  /* Proved over the reals only, and `allow_real` is not set. */
  OURO_ERROR_UNSUPPORTED = 11, /* This machine, build, back end or arithmetic cannot do that. */
  OURO_ERROR_SIGNATURE = 17,   /* None of the `signers` has signed it. */
  /* From inference. */
  OURO_ERROR_DOMAIN = 12,   /* An unknown category, a broken assumption, or out of range. */
  OURO_ERROR_NAN = 13,      /* An input is NaN, and may not be missing. */
  OURO_ERROR_FRACTION = 14, /* An integer input is not a whole number. */
  /* From loading or inference, on a back end that is not "native". */
  OURO_ERROR_BACKEND = 15,  /* Its library, provider or device is missing, or has failed. */
  OURO_ERROR_PRECISION = 16 /* Its answers are not those of plain float32 arithmetic. */
} ouro_status;

/* Whether a load failed by the fault of the bundle, and not of the host or the machine. */
static inline int ouro_is_rejection(ouro_status status) {
  return (OURO_ERROR_FORMAT <= status && status <= OURO_ERROR_ARITHMETIC) ||
         status == OURO_ERROR_SIGNATURE;
}

/* Start from OURO_OPTIONS_INIT. A field left at zero takes its default. */
typedef struct ouro_options {
  size_t size; /* sizeof(ouro_options), so that later releases can add fields. */
  /* The specs that the host relies on, as `ouroboros require` or `inspect --spec` writes them.
   * Without this, a bundle is accepted whatever it proves. With it, the model answers in that
   * domain only. */
  const char* require;
  const char* kernel;  /* "scalar", "avx2", "avx512" or "neon". Default: the fastest here. */
  uint64_t work_limit; /* Multiply-adds that checking may spend. Default: 3e11. */
  uint64_t max_bytes;  /* The largest bundle to read. Default: 1 GiB. */
  uint32_t clamp;      /* Nonzero: move an input outside its range to the nearest end. */
  uint32_t allow_real; /* Nonzero: accept a proof that ignores rounding. */
  /* "native" (the default), "cuda", "onnxruntime-cpu", "onnxruntime-cuda" or
   * "onnxruntime-tensorrt". Integer models run on "native" only. */
  const char* backend;
  const char* onnxruntime; /* The path of its library. Default: the system's libonnxruntime. */
  uint32_t device;         /* Which GPU. */
  uint32_t threads;        /* That share a large batch, the caller's included. Default: 1. */
  uint64_t compare_every;  /* Off "native": compare one row in so many with it. Default: none. */
  /* Nonzero: a code that is no category counts as a missing value, where the input may be one. */
  uint64_t unknown_as_missing;
  /* The text of public keys from `ouroboros keygen`. One of them must have signed the bundle.
   * Without libsodium, such a load gives OURO_ERROR_UNSUPPORTED. */
  const char* signers;
  const char* digest; /* The bundle's must be this, or one of these with spaces between. */
  uint64_t no_counts; /* Nonzero: keep none of the counts of ouro_counts_of. */
} ouro_options;

#define OURO_OPTIONS_INIT \
  { sizeof(ouro_options), NULL, NULL, 0, 0, 0, 0, NULL, NULL, 0, 0, 0, 0, NULL, NULL, 0 }

/* Why a load failed: what was wrong, and where. */
typedef struct ouro_error {
  char message[512];
} ouro_error;

/* Read a bundle and check its proof. `options` and `error` may be null. On failure *model is null.
 * The caller's floating-point mode is left as it was. */
OURO_API ouro_status ouro_load(const char* path, const ouro_options* options, ouro_model** model,
                               ouro_error* error);

/* The same from memory. `bytes` needs no alignment and is not used after the call. */
OURO_API ouro_status ouro_load_memory(const void* bytes, size_t size, const ouro_options* options,
                                      ouro_model** model, ouro_error* error);

/* Null is allowed. */
OURO_API void ouro_free(ouro_model* model);

/* Answer one row. On the native back end it takes no lock and allocates nothing. On failure
 * `outputs` is untouched. A category is passed as its code, a missing value as NaN, a date as
 * seconds since 1970 in UTC, and a time of day as seconds since midnight. */
OURO_API ouro_status ouro_infer(const ouro_model* model, const float* inputs, float* outputs);

/* Answer `rows` rows, stored one after another, with the same bits as ouro_infer. The two arrays
 * must not overlap. It stops at the first bad row. `answered`, if not null, receives the number of
 * rows answered, which on failure is the index of that row; later outputs are untouched. */
OURO_API ouro_status ouro_infer_batch(const ouro_model* model, const float* inputs, size_t rows,
                                      float* outputs, size_t* answered);

/* As ouro_infer_batch, for any model. If ouro_needs_double is nonzero, float32 is too coarse for
 * some input, and the calls that take floats give OURO_ERROR_UNSUPPORTED. Other inputs are rounded
 * to float32, so both calls give the same bits. */
OURO_API ouro_status ouro_infer_double(const ouro_model* model, const double* inputs, size_t rows,
                                       float* outputs, size_t* answered);
OURO_API int ouro_needs_double(const ouro_model* model);

/* As ouro_infer_batch, for a plain model on the back end "cuda", with both arrays in the memory of
 * its device. It runs on `stream`, a cudaStream_t or null, and waits for it. */
OURO_API ouro_status ouro_infer_device(const ouro_model* model, const float* inputs, size_t rows,
                                       float* outputs, size_t* answered, void* stream);

/* As ouro_infer_batch, for a model in integer arithmetic, with no floating point. A number n stands
 * for n / 2^bits in the user's units. An integer input always has 0 bits. Where an input may
 * be missing, INT64_MIN says that it is. */
OURO_API ouro_status ouro_infer_int(const ouro_model* model, const int64_t* inputs, size_t rows,
                                    int64_t* outputs, size_t* answered);
OURO_API int ouro_input_bits(const ouro_model* model, size_t index);
OURO_API int ouro_output_bits(const ouro_model* model);

/* As ouro_infer_batch, ouro_infer_double and ouro_infer_int, but they go on past a bad row, whose
 * outputs are untouched. `statuses` receives one for each row. The result is the first of those
 * that is not OURO_OK. A failure that is no row's fault ends the batch, and is the status of all
 * rows from there on. */
OURO_API ouro_status ouro_infer_each(const ouro_model* model, const float* inputs, size_t rows,
                                     float* outputs, ouro_status* statuses);
OURO_API ouro_status ouro_infer_each_double(const ouro_model* model, const double* inputs,
                                            size_t rows, float* outputs, ouro_status* statuses);
OURO_API ouro_status ouro_infer_each_int(const ouro_model* model, const int64_t* inputs,
                                         size_t rows, int64_t* outputs, ouro_status* statuses);

/* Rows since the model was loaded. `clamped` are those of the answered in which `clamp` or
 * `unknown_as_missing` changed a value. */
typedef struct ouro_counts {
  uint64_t answered, clamped, refused;
} ouro_counts;

/* For one input, `clamped` and `refused` are the rows in which that input was changed, or was at
 * fault. A broken assumption is no input's fault, and ouro_infer_device counts only rows answered
 * and refused. Any thread may call these at any time; calls that are running may be partly in. */
OURO_API ouro_counts ouro_counts_of(const ouro_model* model);
OURO_API ouro_counts ouro_counts_of_input(const ouro_model* model, size_t index);

/* The checked integers, for the freestanding evaluator in ouroboros_int.h. They live as long as
 * the model. Null unless its arithmetic is "int". */
OURO_API const struct ouro_int_network* ouro_int_network_of(const ouro_model* model);

/* Strings are UTF-8 and live as long as the model. A null model or an index past the end gives 0 or
 * null. */
OURO_API size_t ouro_input_count(const ouro_model* model);
OURO_API size_t ouro_output_count(const ouro_model* model);
OURO_API const char* ouro_input_name(const ouro_model* model, size_t index);
OURO_API const char* ouro_output_name(const ouro_model* model, size_t index);
OURO_API const char* ouro_spec_text(const ouro_model* model);
OURO_API const char* ouro_digest(const ouro_model* model); /* SHA-256, as 64 hexadecimal digits. */
OURO_API const char* ouro_notes(const ouro_model* model);  /* Its maker's JSON. Never checked. */
OURO_API const char* ouro_arithmetic(const ouro_model* model); /* "float32", "int" or "real". */
OURO_API const char* ouro_backend_name(const ouro_model* model);
OURO_API const char* ouro_kernel_name(const ouro_model* model);

/* The categories of an input have the codes from 0 up. Look a name up once, and pass its code in
 * each row. A name that is not exactly one of them gives -1, which inference takes for unknown.
 * Under `require`, these answer for the required inputs. */
OURO_API int ouro_category_code(const ouro_model* model, size_t input, const char* name);
OURO_API const char* ouro_category_name(const ouro_model* model, size_t input, size_t code);
OURO_API size_t ouro_category_count(const ouro_model* model, size_t input);
OURO_API int ouro_may_be_missing(const ouro_model* model, size_t input);

/* A fixed sentence for a status. Never null. */
OURO_API const char* ouro_status_message(ouro_status status);

/* A place for a model that can be replaced while other threads infer. It is never empty. Every
 * model that it holds was loaded with the same options, and has the same input names, output names,
 * arithmetic and bits as its first, so buffers and units that fit the first fit them all. A
 * category keeps its code, and a model that needs doubles replaces only another such. */
typedef struct ouro_slot ouro_slot;

/* As ouro_load and ouro_load_memory. The slot keeps a copy of `options`, and of its strings. */
OURO_API ouro_status ouro_slot_load(const char* path, const ouro_options* options, ouro_slot** slot,
                                    ouro_error* error);
OURO_API ouro_status ouro_slot_load_memory(const void* bytes, size_t size,
                                           const ouro_options* options, ouro_slot** slot,
                                           ouro_error* error);

/* Check a bundle, serve it, wait for the leases on the old model to end, and free that. A thread
 * that holds a lease on this slot must not call these: it would wait for itself. Calls on one slot
 * take turns. On failure the old model goes on serving; other names, arithmetic or bits give
 * OURO_ERROR_REQUIREMENT. */
OURO_API ouro_status ouro_slot_replace(ouro_slot* slot, const char* path, ouro_error* error);
OURO_API ouro_status ouro_slot_replace_memory(ouro_slot* slot, const void* bytes, size_t size,
                                              ouro_error* error);

/* No lease may be held, and no call running. Null is allowed. */
OURO_API void ouro_slot_free(ouro_slot* slot);

/* Keeps one model alive, for any calls that take a `const ouro_model*`, such as ouro_digest. A spec
 * that compares two answers, as monotonicity does, holds for answers from one lease. */
typedef struct ouro_lease {
  const ouro_model* model; /* Null if the slot was null, and after the release. */
  void* internal;
} ouro_lease;

/* Neither waits, takes a lock or allocates. Leases may nest, and any thread may release one.
 * Releasing the same variable again, or null, does nothing; never release a copy as well. */
OURO_API ouro_lease ouro_slot_acquire(const ouro_slot* slot);
OURO_API void ouro_slot_release(ouro_lease* lease);

/* ouro_infer, ouro_infer_batch and ouro_infer_double, each under a lease of its own. */
OURO_API ouro_status ouro_slot_infer(const ouro_slot* slot, const float* inputs, float* outputs);
OURO_API ouro_status ouro_slot_infer_batch(const ouro_slot* slot, const float* inputs, size_t rows,
                                           float* outputs, size_t* answered);
OURO_API ouro_status ouro_slot_infer_double(const ouro_slot* slot, const double* inputs,
                                            size_t rows, float* outputs, size_t* answered);

#ifdef __cplusplus
}
#endif

#endif /* OUROBOROS_H */
