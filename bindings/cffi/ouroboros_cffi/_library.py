"""Finds and opens the shared library, and declares the part of ouroboros.h that is used."""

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
  OURO_ERROR_UNSUPPORTED = 11, OURO_ERROR_DOMAIN = 12, OURO_ERROR_NAN = 13,
  OURO_ERROR_FRACTION = 14, OURO_ERROR_BACKEND = 15, OURO_ERROR_PRECISION = 16
} ouro_status;
typedef struct ouro_options {
  size_t size; const char* require; const char* kernel; uint64_t work_limit; uint64_t max_bytes;
  uint32_t clamp; uint32_t allow_real; const char* backend; const char* onnxruntime;
  uint32_t device; uint32_t threads; uint64_t compare_every; uint64_t unknown_as_missing;
} ouro_options;
typedef struct ouro_error { char message[512]; } ouro_error;
typedef struct ouro_lease { const ouro_model* model; void* internal; } ouro_lease;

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
int ouro_input_bits(const ouro_model* model, size_t index);
int ouro_output_bits(const ouro_model* model);
size_t ouro_input_count(const ouro_model* model);
size_t ouro_output_count(const ouro_model* model);
const char* ouro_input_name(const ouro_model* model, size_t index);
const char* ouro_output_name(const ouro_model* model, size_t index);
const char* ouro_spec_text(const ouro_model* model);
const char* ouro_arithmetic(const ouro_model* model);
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
