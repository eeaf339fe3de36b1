// The C API: checks arguments, and lets no exception out.
#include <algorithm>

#include "loading.h"
#include "model.h"
#include "ouroboros.h"

namespace {

using ouro::Counters;
using ouro::guarded;

template <class Run>
ouro_status batch(const ouro_model* model, const void* inputs, size_t rows, const void* outputs,
                  size_t* answered, Run run) noexcept {
  size_t ignored = 0;
  if (answered == nullptr) answered = &ignored;
  *answered = 0;
  if (model == nullptr) return OURO_ERROR_ARGUMENT;
  if (rows == 0) return OURO_OK;
  if (inputs == nullptr || outputs == nullptr) return OURO_ERROR_ARGUMENT;
  return run(answered);
}

// After a bad row it starts again with few, since a call may prepare for all the rows that it gets.
template <class In, class Out>
ouro_status each(const ouro_model* model, const In* inputs, size_t rows, Out* outputs,
                 ouro_status* statuses) noexcept {
  constexpr size_t kFew = 48;
  if (rows > 0 && statuses == nullptr) return OURO_ERROR_ARGUMENT;
  if (model == nullptr || (rows > 0 && (inputs == nullptr || outputs == nullptr))) {
    std::fill_n(statuses, rows, OURO_ERROR_ARGUMENT);
    return OURO_ERROR_ARGUMENT;
  }
  ouro_status first = OURO_OK;
  for (size_t done = 0, most = rows; done < rows;) {
    size_t answered = 0;
    const ouro_status status =
        model->infer_batch(inputs + done * ouro_input_count(model), std::min(most, rows - done),
                           outputs + done * ouro_output_count(model), &answered);
    const size_t failed =
        status == OURO_OK ? 0 : (ouro::is_refusal(status) ? 1 : rows - done - answered);
    std::fill_n(std::fill_n(statuses + done, answered, OURO_OK), failed, status);
    done += answered + failed;
    most = status == OURO_OK ? 2 * most : kFew;
    if (first == OURO_OK) first = status;
  }
  return first;
}

ouro_counts counts_of(const ouro_model* model, size_t clamped, size_t refused) noexcept {
  if (model == nullptr || !model->tally) return {};
  const Counters& counters = model->tally->counters;
  return {counters.sum(Counters::kAnswered), counters.sum(clamped), counters.sum(refused)};
}

}  // namespace

extern "C" {

ouro_status ouro_load(const char* path, const ouro_options* options, ouro_model** model,
                      ouro_error* error) {
  return guarded(path, options, model, error, [&](const ouro_options& all) {
    return ouro::load_model(ouro::read_file(path, all), all);
  });
}

ouro_status ouro_load_memory(const void* bytes, size_t size, const ouro_options* options,
                             ouro_model** model, ouro_error* error) {
  return guarded(bytes, options, model, error, [&](const ouro_options& all) {
    return ouro::load_model({static_cast<const char*>(bytes), size}, all);
  });
}

void ouro_free(ouro_model* model) { delete model; }

ouro_status ouro_infer(const ouro_model* model, const float* inputs, float* outputs) {
  if (model == nullptr || inputs == nullptr || outputs == nullptr) return OURO_ERROR_ARGUMENT;
  return model->infer(inputs, outputs);
}

ouro_status ouro_infer_batch(const ouro_model* model, const float* inputs, size_t rows,
                             float* outputs, size_t* answered) {
  return batch(model, inputs, rows, outputs, answered,
               [&](size_t* done) { return model->infer_batch(inputs, rows, outputs, done); });
}

ouro_status ouro_infer_double(const ouro_model* model, const double* inputs, size_t rows,
                              float* outputs, size_t* answered) {
  return batch(model, inputs, rows, outputs, answered,
               [&](size_t* done) { return model->infer_batch(inputs, rows, outputs, done); });
}

int ouro_needs_double(const ouro_model* model) { return model != nullptr && model->needs_double; }

ouro_status ouro_infer_device(const ouro_model* model, const float* inputs, size_t rows,
                              float* outputs, size_t* answered, void* stream) {
  return batch(model, inputs, rows, outputs, answered, [&](size_t* done) {
    if (!model->backend || !model->takes_floats_as_they_are) return OURO_ERROR_UNSUPPORTED;
    const ouro_status status = model->backend->infer_device(inputs, rows, outputs, done, stream);
    if (model->tally) {
      model->tally->counters.own().add(Counters::kAnswered, *done);
      model->tally->counters.own().add(Counters::kRefused, ouro::is_refusal(status) ? 1 : 0);
    }
    return status;
  });
}

ouro_status ouro_infer_int(const ouro_model* model, const int64_t* inputs, size_t rows,
                           int64_t* outputs, size_t* answered) {
  return batch(model, inputs, rows, outputs, answered,
               [&](size_t* done) { return model->infer_batch(inputs, rows, outputs, done); });
}

ouro_status ouro_infer_each(const ouro_model* model, const float* inputs, size_t rows,
                            float* outputs, ouro_status* statuses) {
  return each(model, inputs, rows, outputs, statuses);
}

ouro_status ouro_infer_each_double(const ouro_model* model, const double* inputs, size_t rows,
                                   float* outputs, ouro_status* statuses) {
  return each(model, inputs, rows, outputs, statuses);
}

ouro_status ouro_infer_each_int(const ouro_model* model, const int64_t* inputs, size_t rows,
                                int64_t* outputs, ouro_status* statuses) {
  return each(model, inputs, rows, outputs, statuses);
}

ouro_counts ouro_counts_of(const ouro_model* model) {
  return counts_of(model, Counters::kClamped, Counters::kRefused);
}

ouro_counts ouro_counts_of_input(const ouro_model* model, size_t index) {
  if (index >= ouro_input_count(model)) return {};
  return counts_of(model, Counters::clamped(index), Counters::refused(index));
}

int ouro_input_bits(const ouro_model* model, size_t index) {
  if (index >= ouro_input_count(model) || !model->bundle.integers) return 0;
  return model->bundle.input_bits(index);
}

int ouro_output_bits(const ouro_model* model) {
  return model != nullptr && model->bundle.integers ? model->bundle.integers->output_bits : 0;
}

const ouro_int_network* ouro_int_network_of(const ouro_model* model) {
  return model != nullptr && model->integers ? &model->integers->network() : nullptr;
}

size_t ouro_input_count(const ouro_model* model) {
  return model != nullptr ? model->bundle.specs.inputs.size() : 0;
}

size_t ouro_output_count(const ouro_model* model) {
  return model != nullptr ? model->bundle.specs.outputs.size() : 0;
}

const char* ouro_input_name(const ouro_model* model, size_t index) {
  return index < ouro_input_count(model) ? model->bundle.specs.inputs[index].name.c_str() : nullptr;
}

const char* ouro_output_name(const ouro_model* model, size_t index) {
  return index < ouro_output_count(model) ? model->bundle.specs.outputs[index].c_str() : nullptr;
}

size_t ouro_category_count(const ouro_model* model, size_t input) {
  return input < ouro_input_count(model) ? model->served[input].categories.size() : 0;
}

const char* ouro_category_name(const ouro_model* model, size_t input, size_t code) {
  if (code >= ouro_category_count(model, input)) return nullptr;
  return model->served[input].categories[code].c_str();
}

int ouro_category_code(const ouro_model* model, size_t input, const char* name) {
  for (size_t code = 0; name != nullptr && code < ouro_category_count(model, input); ++code) {
    if (model->served[input].categories[code] == name) return static_cast<int>(code);
  }
  return -1;
}

int ouro_may_be_missing(const ouro_model* model, size_t input) {
  return input < ouro_input_count(model) && model->served[input].range.missing;
}

const char* ouro_spec_text(const ouro_model* model) {
  return model != nullptr ? model->bundle.spec_text.c_str() : nullptr;
}

const char* ouro_digest(const ouro_model* model) {
  return model != nullptr ? model->bundle.digest.c_str() : nullptr;
}

const char* ouro_notes(const ouro_model* model) {
  return model != nullptr ? model->bundle.notes.c_str() : nullptr;
}

const char* ouro_arithmetic(const ouro_model* model) {
  return model != nullptr ? ouro::name_of(model->bundle.arithmetic) : nullptr;
}

const char* ouro_backend_name(const ouro_model* model) {
  if (model == nullptr) return nullptr;
  return model->backend ? model->backend->name() : "native";
}

const char* ouro_kernel_name(const ouro_model* model) {
  if (model == nullptr) return nullptr;
  return model->engine ? model->engine->kernel_name() : "int";
}

const char* ouro_status_message(ouro_status status) {
  switch (status) {
    case OURO_OK:
      return "no error";
    case OURO_ERROR_ARGUMENT:
      return "an argument is null or malformed";
    case OURO_ERROR_IO:
      return "the file could not be read";
    case OURO_ERROR_MEMORY:
      return "out of memory";
    case OURO_ERROR_FORMAT:
      return "not a well-formed bundle";
    case OURO_ERROR_VERSION:
      return "the bundle needs a later runtime";
    case OURO_ERROR_DIGEST:
      return "the bundle is damaged, or is not the pinned one";
    case OURO_ERROR_LIMIT:
      return "the bundle is past a size limit or the work limit";
    case OURO_ERROR_PROOF:
      return "the certificate does not prove the bundle's specs";
    case OURO_ERROR_REQUIREMENT:
      return "the bundle does not meet the requirement";
    case OURO_ERROR_SIGNATURE:
      return "none of the given keys has signed the bundle";
    case OURO_ERROR_ARITHMETIC:
      return "the bundle is proved over the real numbers only";
    case OURO_ERROR_UNSUPPORTED:
      return "this machine, build, back end or arithmetic cannot do that; or the model needs "
             "doubles";
    case OURO_ERROR_DOMAIN:
      return "an input is outside the proved domain";
    case OURO_ERROR_NAN:
      return "an input is NaN, and may not be missing";
    case OURO_ERROR_FRACTION:
      return "an integer input is not a whole number";
    case OURO_ERROR_BACKEND:
      return "the back end is missing, or has failed";
    case OURO_ERROR_PRECISION:
      return "the back end does not compute in plain float32";
  }
  return "unknown status";
}

}  // extern "C"
