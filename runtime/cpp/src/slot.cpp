// ouro_slot: a model that can be replaced while other threads infer. It gets its models from the
// public calls, so it has no way round the checker.
#include <algorithm>
#include <atomic>
#include <cstring>
#include <forward_list>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "bundle/json.h"
#include "error.h"
#include "loading.h"
#include "ouroboros.h"
#include "readers.h"

namespace ouro {
namespace {

struct FreeModel {
  void operator()(ouro_model* model) const noexcept { ouro_free(model); }
};
using OwnedModel = std::unique_ptr<ouro_model, FreeModel>;

[[noreturn]] void refuse(const std::string& what, const std::string& found,
                         const std::string& kept) {
  throw Error(OURO_ERROR_REQUIREMENT, what + " is " + found + " in the bundle, but " + kept +
                                          " in the slot; such a model needs a slot of its own");
}

void confirm_same_names(const ouro_model* next, const ouro_model* old, const std::string& side,
                        decltype(ouro_input_count) count, decltype(ouro_input_name) name) {
  using std::to_string;
  if (count(next) != count(old)) {
    refuse("the number of " + side + "s", to_string(count(next)), to_string(count(old)));
  }
  for (std::size_t i = 0; i < count(old); ++i) {
    if (std::strcmp(name(next, i), name(old, i)) != 0) {
      refuse(side + " " + to_string(i), quoted(name(next, i)), quoted(name(old, i)));
    }
  }
}

void confirm_same_codes(const ouro_model* next, const ouro_model* old, std::size_t input) {
  const auto shown = [](const char* name) {
    return name != nullptr ? quoted(name) : "no category";
  };
  for (std::size_t code = 0; code < std::max<std::size_t>(ouro_category_count(old, input), 1);
       ++code) {
    const char *now = ouro_category_name(next, input, code),
               *before = ouro_category_name(old, input, code);
    if (now == nullptr || before == nullptr ? now != before : std::strcmp(now, before) != 0) {
      refuse("code " + std::to_string(code) + " of " + quoted(ouro_input_name(old, input)),
             shown(now), shown(before));
    }
  }
}

// The host has sized its buffers, ordered its columns and chosen its calls for `old`.
void confirm_same_interface(const ouro_model* next, const ouro_model* old) {
  confirm_same_names(next, old, "input", ouro_input_count, ouro_input_name);
  confirm_same_names(next, old, "output", ouro_output_count, ouro_output_name);
  if (std::strcmp(ouro_arithmetic(next), ouro_arithmetic(old)) != 0) {
    refuse("the arithmetic", ouro_arithmetic(next), ouro_arithmetic(old));
  }
  const auto confirm_bits = [](const std::string& what, int now, int before) {
    if (now != before) refuse(what, std::to_string(now), std::to_string(before));
  };
  for (std::size_t i = 0; i < ouro_input_count(old); ++i) {
    confirm_bits("the bits of input " + std::to_string(i), ouro_input_bits(next, i),
                 ouro_input_bits(old, i));
    confirm_same_codes(next, old, i);
  }
  if (ouro_needs_double(next) > ouro_needs_double(old)) refuse("an input", "a double", "a float");
  confirm_bits("model.output_bits", ouro_output_bits(next), ouro_output_bits(old));
}

template <class Load, class... Source>
OwnedModel checked(const ouro_options& options, Load load, Source... source) {
  ouro_model* model = nullptr;
  ouro_error error;
  const ouro_status status = load(source..., &options, &model, &error);
  if (status != OURO_OK) throw Error(status, error.message);
  return OwnedModel(model);
}

// The two sources of a bundle, as functions from options to a model.
auto from_file(const char* path) {
  return [=](const ouro_options& options) { return checked(options, ouro_load, path); };
}
auto from_memory(const void* bytes, std::size_t size) {
  return
      [=](const ouro_options& options) { return checked(options, ouro_load_memory, bytes, size); };
}

}  // namespace
}  // namespace ouro

struct ouro_slot {
  ouro_slot(ouro::OwnedModel first, const ouro_options& given)
      : current(first.get()), owned(std::move(first)), options(given) {
    // Every field is named, so that a new one does not compile until it has been thought of here.
    [[maybe_unused]] auto& [size, require, kernel, work_limit, max_bytes, clamp, allow_real,
                            backend, onnxruntime, device, threads, compare_every,
                            unknown_as_missing, signers, digest, no_counts] = options;
    for (const char** text : {&require, &kernel, &backend, &onnxruntime, &signers, &digest}) {
      if (*text != nullptr) *text = texts.emplace_front(*text).c_str();
    }
  }

  template <class Load>
  static ouro_status create(Load load, const ouro_options* options, ouro_slot** slot,
                            ouro_error* error) noexcept {
    if (slot == nullptr) {
      return ouro::report(OURO_ERROR_ARGUMENT, "the place for the slot is null", error);
    }
    *slot = nullptr;
    return ouro::reported(error, [&] {
      const ouro_options all = ouro::complete(options);
      *slot = std::make_unique<ouro_slot>(load(all), all).release();
    });
  }

  template <class Load>
  static ouro_status replace(Load load, ouro_slot* slot, ouro_error* error) noexcept {
    if (slot == nullptr) return ouro::report(OURO_ERROR_ARGUMENT, "the slot is null", error);
    return ouro::reported(error, [&] {
      // Loading is inside the lock, so that a slow check of an old file cannot undo a newer one.
      const std::lock_guard<std::mutex> turn(slot->writer);
      ouro::OwnedModel next = load(slot->options);
      ouro::confirm_same_interface(next.get(), slot->owned.get());
      slot->current.store(next.get());
      slot->readers.wait();
      slot->owned = std::move(next);
    });
  }

  static ouro_lease acquire(const ouro_slot* slot) noexcept {
    if (slot == nullptr) return {};
    ouro::Readers::Count* count = slot->readers.enter();
    return {slot->current.load(), count};
  }

  static void release(const ouro_lease& lease) noexcept {
    if (lease.internal == nullptr) return;
    ouro::Readers::leave(static_cast<ouro::Readers::Count*>(lease.internal));
  }

 private:
  std::atomic<const ouro_model*> current;
  mutable ouro::Readers readers;

  std::mutex writer;  // Guards `owned`.
  ouro::OwnedModel owned;
  ouro_options options;
  std::forward_list<std::string> texts;  // What `options` points to.
};

namespace {

// A lease for the length of one expression.
struct Held {
  explicit Held(const ouro_slot* slot) noexcept : lease(ouro_slot::acquire(slot)) {}
  Held(const Held&) = delete;
  Held& operator=(const Held&) = delete;
  ~Held() { ouro_slot::release(lease); }

  ouro_lease lease;
};

}  // namespace

extern "C" {

ouro_status ouro_slot_load(const char* path, const ouro_options* options, ouro_slot** slot,
                           ouro_error* error) {
  return ouro_slot::create(ouro::from_file(path), options, slot, error);
}

ouro_status ouro_slot_load_memory(const void* bytes, size_t size, const ouro_options* options,
                                  ouro_slot** slot, ouro_error* error) {
  return ouro_slot::create(ouro::from_memory(bytes, size), options, slot, error);
}

ouro_status ouro_slot_replace(ouro_slot* slot, const char* path, ouro_error* error) {
  return ouro_slot::replace(ouro::from_file(path), slot, error);
}

ouro_status ouro_slot_replace_memory(ouro_slot* slot, const void* bytes, size_t size,
                                     ouro_error* error) {
  return ouro_slot::replace(ouro::from_memory(bytes, size), slot, error);
}

void ouro_slot_free(ouro_slot* slot) { delete slot; }

ouro_lease ouro_slot_acquire(const ouro_slot* slot) { return ouro_slot::acquire(slot); }

void ouro_slot_release(ouro_lease* lease) {
  if (lease != nullptr) ouro_slot::release(std::exchange(*lease, {}));
}

ouro_status ouro_slot_infer(const ouro_slot* slot, const float* inputs, float* outputs) {
  return ouro_infer(Held(slot).lease.model, inputs, outputs);
}

ouro_status ouro_slot_infer_batch(const ouro_slot* slot, const float* inputs, size_t rows,
                                  float* outputs, size_t* answered) {
  return ouro_infer_batch(Held(slot).lease.model, inputs, rows, outputs, answered);
}

ouro_status ouro_slot_infer_double(const ouro_slot* slot, const double* inputs, size_t rows,
                                   float* outputs, size_t* answered) {
  return ouro_infer_double(Held(slot).lease.model, inputs, rows, outputs, answered);
}

}  // extern "C"
