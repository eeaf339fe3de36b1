// Owners for the handles of ouroboros.h, which documents the calls. C++17, with exceptions.
//
// Loading throws. Inference returns a status, since a row outside the domain is an ordinary event.
// For any other call of the C API, pass `get()`.
#ifndef OUROBOROS_HPP
#define OUROBOROS_HPP

#include <cstddef>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "ouroboros.h"

namespace ouroboros {

class Error : public std::runtime_error {
 public:
  Error(ouro_status status, const char* message) : std::runtime_error(message), status_(status) {}
  ouro_status status() const noexcept { return status_; }

 private:
  ouro_status status_;
};

// ouro_options, with every field at its default.
struct Options : ouro_options {
  Options() noexcept : ouro_options(kDefaults) {}

 private:
  static constexpr ouro_options kDefaults = OURO_OPTIONS_INIT;
};

namespace detail {

struct Free {
  void operator()(ouro_model* model) const noexcept { ouro_free(model); }
  void operator()(ouro_slot* slot) const noexcept { ouro_slot_free(slot); }
};

template <class Function, class... Arguments>
void call(Function function, Arguments... arguments) {
  ouro_error error;
  const ouro_status status = function(arguments..., &error);
  if (status != OURO_OK) throw Error(status, error.message);
}

template <class Handle, class Function, class... Arguments>
Handle* load(Function function, Arguments... arguments) {
  Handle* handle = nullptr;
  detail::call(function, arguments..., &handle);  // Qualified, or a host's own `call` is found too.
  return handle;
}

// What a Model and a Lease have in common. After a move, each acts as a null model does.
template <class Holder>
class Answers {
 public:
  std::size_t input_count() const noexcept { return ouro_input_count(model()); }
  std::size_t output_count() const noexcept { return ouro_output_count(model()); }
  bool needs_double() const noexcept { return ouro_needs_double(model()) != 0; }
  const char* digest() const noexcept { return ouro_digest(model()); }
  const char* notes() const noexcept { return ouro_notes(model()); }
  ouro_counts counts() const noexcept { return ouro_counts_of(model()); }
  ouro_counts counts(std::size_t input) const noexcept {
    return ouro_counts_of_input(model(), input);
  }
  int category_code(std::size_t input, const char* name) const noexcept {
    return ouro_category_code(model(), input, name);
  }

  [[nodiscard]] ouro_status infer(const float* inputs, float* outputs) const noexcept {
    return ouro_infer(model(), inputs, outputs);
  }
  [[nodiscard]] ouro_status infer_batch(const float* inputs, std::size_t rows, float* outputs,
                                        std::size_t* answered = nullptr) const noexcept {
    return ouro_infer_batch(model(), inputs, rows, outputs, answered);
  }
  [[nodiscard]] ouro_status infer_double(const double* inputs, std::size_t rows, float* outputs,
                                         std::size_t* answered = nullptr) const noexcept {
    return ouro_infer_double(model(), inputs, rows, outputs, answered);
  }
  [[nodiscard]] ouro_status infer_each(const float* inputs, std::size_t rows, float* outputs,
                                       ouro_status* statuses) const noexcept {
    return ouro_infer_each(model(), inputs, rows, outputs, statuses);
  }
  [[nodiscard]] ouro_status infer_each(const double* inputs, std::size_t rows, float* outputs,
                                       ouro_status* statuses) const noexcept {
    return ouro_infer_each_double(model(), inputs, rows, outputs, statuses);
  }

 private:
  const ouro_model* model() const noexcept { return static_cast<const Holder*>(this)->get(); }
};

}  // namespace detail

// A checked model. Threads may share one.
class Model : public detail::Answers<Model> {
 public:
  static Model load(const std::string& path, const ouro_options& options = Options()) {
    return Model(detail::load<ouro_model>(ouro_load, path.c_str(), &options));
  }
  static Model load_memory(std::string_view bytes, const ouro_options& options = Options()) {
    return Model(detail::load<ouro_model>(ouro_load_memory, bytes.data(), bytes.size(), &options));
  }

  const ouro_model* get() const noexcept { return model_.get(); }

 private:
  explicit Model(ouro_model* model) noexcept : model_(model) {}

  std::unique_ptr<ouro_model, detail::Free> model_;
};

// One model of a Slot, which a replacement waits for. It must not outlive the slot.
class Lease : public detail::Answers<Lease> {
 public:
  Lease(Lease&& other) noexcept : lease_(std::exchange(other.lease_, {})) {}
  Lease& operator=(Lease other) noexcept {
    std::swap(lease_, other.lease_);
    return *this;
  }
  ~Lease() { ouro_slot_release(&lease_); }

  const ouro_model* get() const& noexcept { return lease_.model; }
  const ouro_model* get() const&& = delete;  // The pointer would outlive its lease.

 private:
  friend class Slot;
  explicit Lease(ouro_lease lease) noexcept : lease_(lease) {}

  ouro_lease lease_;
};

// A model that can be replaced while other threads infer.
class Slot {
 public:
  static Slot load(const std::string& path, const ouro_options& options = Options()) {
    return Slot(detail::load<ouro_slot>(ouro_slot_load, path.c_str(), &options));
  }
  static Slot load_memory(std::string_view bytes, const ouro_options& options = Options()) {
    return Slot(
        detail::load<ouro_slot>(ouro_slot_load_memory, bytes.data(), bytes.size(), &options));
  }

  // If these throw, the old model goes on serving. The calling thread must hold no Lease of it.
  void replace(const std::string& path) { detail::call(ouro_slot_replace, get(), path.c_str()); }
  void replace_memory(std::string_view bytes) {
    detail::call(ouro_slot_replace_memory, get(), bytes.data(), bytes.size());
  }

  [[nodiscard]] Lease acquire() const noexcept { return Lease(ouro_slot_acquire(get())); }
  [[nodiscard]] ouro_status infer(const float* inputs, float* outputs) const noexcept {
    return ouro_slot_infer(get(), inputs, outputs);
  }
  [[nodiscard]] ouro_status infer_batch(const float* inputs, std::size_t rows, float* outputs,
                                        std::size_t* answered = nullptr) const noexcept {
    return ouro_slot_infer_batch(get(), inputs, rows, outputs, answered);
  }
  [[nodiscard]] ouro_status infer_double(const double* inputs, std::size_t rows, float* outputs,
                                         std::size_t* answered = nullptr) const noexcept {
    return ouro_slot_infer_double(get(), inputs, rows, outputs, answered);
  }

  ouro_slot* get() const noexcept { return slot_.get(); }

 private:
  explicit Slot(ouro_slot* slot) noexcept : slot_(slot) {}

  std::unique_ptr<ouro_slot, detail::Free> slot_;
};

}  // namespace ouroboros

#endif  // OUROBOROS_HPP
