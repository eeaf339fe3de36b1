"""Finds and opens the shared library, and declares what is used of its headers."""

import functools
import importlib
import os
import sys
from typing import Any

import cffi

DECLARATIONS = """
typedef struct ouro_model ouro_model;
typedef struct ouro_slot ouro_slot;
typedef enum ouro_status {
  OURO_OK = 0, OURO_ERROR_ARGUMENT = 1, OURO_ERROR_IO = 2, OURO_ERROR_MEMORY = 3,
  OURO_ERROR_FORMAT = 4, OURO_ERROR_VERSION = 5, OURO_ERROR_DIGEST = 6, OURO_ERROR_LIMIT = 7,
  OURO_ERROR_PROOF = 8, OURO_ERROR_REQUIREMENT = 9, OURO_ERROR_ARITHMETIC = 10,
  OURO_ERROR_UNSUPPORTED = 11, OURO_ERROR_SIGNATURE = 17, OURO_ERROR_DOMAIN = 12,
  OURO_ERROR_NAN = 13, OURO_ERROR_FRACTION = 14, OURO_ERROR_BACKEND = 15,
  OURO_ERROR_PRECISION = 16
} ouro_status;
typedef struct ouro_options {
  size_t size; const char* require; const char* kernel; uint64_t work_limit; uint64_t max_bytes;
  uint32_t clamp; uint32_t allow_real; const char* backend; const char* onnxruntime;
  uint32_t device; uint32_t threads; uint64_t compare_every; uint64_t unknown_as_missing;
  const char* signers; const char* digest; uint64_t no_counts;
} ouro_options;
typedef struct ouro_error { char message[512]; } ouro_error;
typedef struct ouro_lease { const ouro_model* model; void* internal; } ouro_lease;
typedef struct ouro_counts { uint64_t answered, clamped, refused; } ouro_counts;

ouro_status ouro_load(const char* path, const ouro_options* options, ouro_model** model,
                      ouro_error* error);
ouro_status ouro_load_memory(const void* bytes, size_t size, const ouro_options* options,
                             ouro_model** model, ouro_error* error);
void ouro_free(ouro_model* model);
ouro_status ouro_infer_batch(const ouro_model* model, const float* inputs, size_t rows,
                             float* outputs, size_t* answered);
ouro_status ouro_infer_double(const ouro_model* model, const double* inputs, size_t rows,
                              float* outputs, size_t* answered);
int ouro_needs_double(const ouro_model* model);
const char* ouro_category_name(const ouro_model* model, size_t input, size_t code);
size_t ouro_category_count(const ouro_model* model, size_t input);
ouro_status ouro_infer_int(const ouro_model* model, const int64_t* inputs, size_t rows,
                           int64_t* outputs, size_t* answered);
ouro_status ouro_infer_device(const ouro_model* model, const float* inputs, size_t rows,
                              float* outputs, size_t* answered, void* stream);
ouro_status ouro_infer_each(const ouro_model* model, const float* inputs, size_t rows,
                            float* outputs, ouro_status* statuses);
ouro_status ouro_infer_each_double(const ouro_model* model, const double* inputs, size_t rows,
                                   float* outputs, ouro_status* statuses);
ouro_status ouro_infer_each_int(const ouro_model* model, const int64_t* inputs, size_t rows,
                                int64_t* outputs, ouro_status* statuses);
ouro_counts ouro_counts_of(const ouro_model* model);
ouro_counts ouro_counts_of_input(const ouro_model* model, size_t index);
int ouro_may_be_missing(const ouro_model* model, size_t input);
int ouro_input_bits(const ouro_model* model, size_t index);
int ouro_output_bits(const ouro_model* model);
size_t ouro_input_count(const ouro_model* model);
size_t ouro_output_count(const ouro_model* model);
const char* ouro_input_name(const ouro_model* model, size_t index);
const char* ouro_output_name(const ouro_model* model, size_t index);
const char* ouro_spec_text(const ouro_model* model);
const char* ouro_arithmetic(const ouro_model* model);
const char* ouro_digest(const ouro_model* model);
const char* ouro_notes(const ouro_model* model);
const char* ouro_backend_name(const ouro_model* model);
const char* ouro_kernel_name(const ouro_model* model);
const char* ouro_status_message(ouro_status status);

ouro_status ouro_slot_load(const char* path, const ouro_options* options, ouro_slot** slot,
                           ouro_error* error);
ouro_status ouro_slot_load_memory(const void* bytes, size_t size, const ouro_options* options,
                                  ouro_slot** slot, ouro_error* error);
ouro_status ouro_slot_replace(ouro_slot* slot, const char* path, ouro_error* error);
ouro_status ouro_slot_replace_memory(ouro_slot* slot, const void* bytes, size_t size,
                                     ouro_error* error);
void ouro_slot_free(ouro_slot* slot);
ouro_lease ouro_slot_acquire(const ouro_slot* slot);
void ouro_slot_release(ouro_lease* lease);
ouro_status ouro_slot_infer_double(const ouro_slot* slot, const double* inputs, size_t rows,
                                   float* outputs, size_t* answered);
ouro_status ouro_slot_infer_batch(const ouro_slot* slot, const float* inputs, size_t rows,
                                  float* outputs, size_t* answered);

typedef struct ouro_index ouro_index;
typedef struct ouro_span { size_t begin, end; } ouro_span;
typedef enum ouro_key_type {
  OURO_KEY_UINT64 = 0, OURO_KEY_INT64 = 1, OURO_KEY_FLOAT64 = 2, OURO_KEY_BYTES = 3
} ouro_key_type;
typedef struct ouro_bytes { const void* data; size_t size; } ouro_bytes;
typedef struct ouro_keys { ouro_key_type type; size_t count; const void* data; } ouro_keys;
ouro_status ouro_index_build(const ouro_keys* keys, size_t epsilon, const ouro_options* options,
                             ouro_index** index, ouro_error* error);
ouro_status ouro_index_serialize(const ouro_index* index, void* buffer, size_t* size,
                                 ouro_error* error);
ouro_status ouro_index_open_memory(const void* bytes, size_t size, const ouro_keys* keys,
                                   const ouro_options* options, ouro_index** index,
                                   ouro_error* error);
void ouro_index_free(ouro_index* index);
ouro_status ouro_index_search(const ouro_index* index, const ouro_keys* queries, int or_equal,
                              size_t* positions);
ouro_status ouro_index_windows(const ouro_index* index, const ouro_keys* queries,
                               ouro_span* windows);
ouro_key_type ouro_index_key_type(const ouro_index* index);
int ouro_index_keys_checked(const ouro_index* index);
size_t ouro_index_key_count(const ouro_index* index);
size_t ouro_index_epsilon(const ouro_index* index);
size_t ouro_index_bytes(const ouro_index* index);
const char* ouro_index_spec_text(const ouro_index* index);
const char* ouro_index_digest(const ouro_index* index);
const char* ouro_index_notes(const ouro_index* index);
const char* ouro_index_kernel_name(const ouro_index* index);

typedef struct ouro_filter ouro_filter;
typedef struct ouro_filter_keys {
  size_t count; size_t width; const double* numbers; const uint64_t* integers; const void* bytes;
  const size_t* offsets;
} ouro_filter_keys;
ouro_status ouro_filter_load_memory(const void* bytes, size_t size, const ouro_filter_keys* keys,
                                    const ouro_options* options, ouro_filter** filter,
                                    ouro_error* error);
typedef struct ouro_filter_settings {
  const char* kind; double fpr; uint64_t capacity; uint64_t seed; const char* names;
} ouro_filter_settings;
ouro_status ouro_filter_build(const ouro_filter_keys* keys, const ouro_filter_settings* settings,
                              ouro_filter** filter, ouro_error* error);
void ouro_filter_free(ouro_filter* filter);
ouro_status ouro_filter_query(const ouro_filter* filter, const ouro_filter_keys* queries,
                              uint8_t* answers);
ouro_status ouro_filter_insert(ouro_filter* filter, const ouro_filter_keys* keys,
                               ouro_error* error);
ouro_status ouro_filter_serialize(const ouro_filter* filter, const void* source, size_t source_size,
                                  void* buffer, size_t* size, ouro_error* error);
double ouro_filter_proved_share(const ouro_filter* filter);
double ouro_filter_expected_rate(const ouro_filter* filter);
double ouro_filter_worst_rate(const ouro_filter* filter);
int ouro_filter_keys_checked(const ouro_filter* filter);
size_t ouro_filter_width(const ouro_filter* filter);
size_t ouro_filter_bytes(const ouro_filter* filter);
const char* ouro_filter_spec_text(const ouro_filter* filter);
const char* ouro_filter_digest(const ouro_filter* filter);
const char* ouro_filter_notes(const ouro_filter* filter);
const char* ouro_filter_kernel_name(const ouro_filter* filter);
"""

ffi: Any = cffi.FFI()
ffi.cdef(DECLARATIONS)


@functools.cache
def library() -> Any:
    """$OURO_LIBRARY; or else the one in the package ouroboros-nn; or else the system's."""
    path = os.environ.get("OURO_LIBRARY") or _default_path()
    try:
        return ffi.dlopen(path)
    except OSError as error:
        raise OSError(f"{error}. Set OURO_LIBRARY to the path of libouroboros.so") from None


def _default_path() -> str:
    try:
        return str(importlib.import_module("ouroboros.installation").shared_library())
    except ImportError:
        return "libouroboros.0.dylib" if sys.platform == "darwin" else "libouroboros.so.0"
