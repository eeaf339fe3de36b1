#include "model.h"

#include <algorithm>
#include <memory>
#include <new>
#include <type_traits>
#include <utility>

#include "check/box.h"
#include "check/rounding.h"
#include "error.h"
#include "infer/share_rows.h"
#include "samples.h"

namespace ouro {
namespace {

constexpr std::size_t kBackendFloats = std::size_t{1} << 22;  // That it gets at a time.

Guard guard_of(const SpecSet& set, bool clamp) {
  Guard guard;
  for (const Input& input : set.inputs) {
    const auto [low, high] = admitted(input.range);
    guard.low.push_back(low);
    guard.high.push_back(high);
    guard.integer.push_back(input.integer);
  }
  guard.clamp = clamp;
  return guard;
}

// The intake has guarded the row by then. A back end takes its probes from these ranges.
Guard guard_of(const Encoder& encoder) {
  Guard guard;
  for (const Table& table : encoder) {
    for (std::size_t f = 0; f < table.features; ++f) {
      std::int32_t low = table.values[f], high = low;
      for (std::size_t at = f; at < table.values.size(); at += table.features) {
        low = std::min(low, table.values[at]);
        high = std::max(high, table.values[at]);
      }
      guard.low.push_back(static_cast<float>(low));
      guard.high.push_back(static_cast<float>(high));
    }
  }
  guard.integer.resize(guard.low.size());
  return guard;
}

void start(ouro_model& model, const SpecSet& served, const ouro_options& options, Work& work) {
  const Bundle& bundle = model.bundle;
  const bool clamp = options.clamp != 0;
  const Encoder& encoder = bundle.encoder;
  model.served = served.inputs;
  model.needs_double = std::any_of(encoder.begin(), encoder.end(),
                                   [](const Table& table) { return table.is_double; });
  if (served.only_in_boxes) model.boxes = std::make_shared<BoxUnion>(served, clamp, work);
  if (options.no_counts == 0) {
    model.tally = std::make_unique<Tally>(bundle, served, options, model.boxes);
  }
  if (bundle.integers) {
    model.integers = std::make_unique<IntegerEngine>(bundle, served, options);
    return;
  }
  model.intake.emplace(bundle, served, options);
  model.takes_floats_as_they_are =
      encoder.empty() && model.intake->assumptions().empty() &&
      std::all_of(served.inputs.begin(), served.inputs.end(),
                  [](const Input& input) { return input.categories.empty(); });
  model.goes_straight_to_engine = model.takes_floats_as_they_are && !model.boxes &&
                                  backend_kind(options) == BackendKind::kNative;
  Guard guard = encoder.empty() ? guard_of(served, clamp) : guard_of(encoder);
  if (model.tally && model.goes_straight_to_engine) guard.counters = &model.tally->counters;
  const Engine& engine =
      model.engine.emplace(bundle.network, guard, options.kernel, options.threads);
  model.backend = open_backend({bundle.network, guard, engine, model.boxes}, options);
}

// Null unless only the native back end runs the model.
const char* native_only(const Bundle& bundle) {
  if (bundle.integers) return "an integer model";
  return bundle.network.is_binary() ? "a binary model" : nullptr;
}

ouro_status run(const ouro_model& model, const float* in, std::size_t rows, float* out,
                std::size_t* answered) noexcept {
  if (model.backend) return model.backend->infer_batch(in, rows, out, answered);
  if (!model.boxes && rows > 1) return model.engine->infer_batch(in, rows, out, answered);
  const Network& network = model.bundle.network;
  for (*answered = 0; *answered < rows; ++*answered) {
    const float* row = in + *answered * network.inputs();
    float* to = out + *answered * network.outputs();
    const ouro_status status =
        model.boxes ? model.boxes->infer(*model.engine, row, to) : model.engine->infer(row, to);
    if (status != OURO_OK) return status;
  }
  return OURO_OK;
}

// Passes up to `room` rows at a time through the intake, into `seen`. With a null `out`, it only
// tests them.
template <class Number>
ouro_status take_in(const ouro_model& model, const Number* in, std::size_t rows, float* out,
                    std::size_t* answered, float* seen, std::size_t room) noexcept {
  const Network& network = model.bundle.network;
  ouro_status refusal = OURO_OK;
  for (*answered = 0; *answered < rows && refusal == OURO_OK;) {
    bool moved = false;
    std::size_t count =
        model.intake->admit(in, std::min(room, rows - *answered), seen, refusal, moved);
    if (moved && out != nullptr && model.intake_counts) model.tally->count_changed(in, count);
    in += count * model.served.size();
    if (out != nullptr && count > 0) {
      const ouro_status status =
          run(model, seen, count, out + *answered * network.outputs(), &count);
      if (status != OURO_OK) refusal = status;
    }
    *answered += count;
  }
  return refusal;
}

// Doubles for an engine that guards floats itself, and counts what it clamps.
ouro_status take_in_narrowed(const ouro_model& model, const double* in, std::size_t rows,
                             float* out, std::size_t* answered, float* seen,
                             std::size_t room) noexcept {
  const std::size_t inputs = model.served.size(), outputs = model.bundle.network.outputs();
  ouro_status status = OURO_OK;
  for (*answered = 0; *answered < rows && status == OURO_OK;) {
    std::size_t count = std::min(room, rows - *answered);
    model.intake->narrow(in + *answered * inputs, count, seen);
    status = run(model, seen, count, out + *answered * outputs, &count);
    *answered += count;
  }
  return status;
}

// So few rows at a time that the engine never shares them out again.
template <class Number>
[[gnu::noinline]] ouro_status take_in_natively(const ouro_model& model, const Number* in,
                                               std::size_t rows, float* out,
                                               std::size_t* answered) noexcept {
  float seen[kMaxWidth];
  std::size_t room = 1;
  if (rows > 1) {
    room = std::min(kMaxWidth / model.bundle.network.inputs(), model.engine->sharing().part_rows);
    if (room > kWholeTiles) room -= room % kWholeTiles;
    if constexpr (std::is_same_v<Number, double>) {
      if (out != nullptr && model.narrows_doubles) {
        return take_in_narrowed(model, in, rows, out, answered, seen, room);
      }
    }
  }
  return take_in(model, in, rows, out, answered, seen, room);
}

template <class Number>
ouro_status run_through_intake(const ouro_model& model, const Number* in, std::size_t rows,
                               float* out, std::size_t* answered) noexcept {
  const Network& network = model.bundle.network;
  if (model.backend) {
    const std::size_t room = std::min(rows, kBackendFloats / network.inputs());
    const std::unique_ptr<float[]> seen(new (std::nothrow) float[room * network.inputs()]);
    return seen ? take_in(model, in, rows, out, answered, seen.get(), room) : OURO_ERROR_MEMORY;
  }
  if (rows == 1 || model.boxes || !model.engine->shares(rows)) {
    return take_in_natively(model, in, rows, out, answered);
  }
  ouro_status status = OURO_OK;
  const auto passing = [&](std::size_t first, std::size_t count, float* to, ouro_status& why) {
    why = take_in_natively(model, in + first * model.served.size(), count, to, &count);
    return count;
  };
  const auto part = [&](bool answers) {
    return [&, answers](std::size_t first, std::size_t count) {
      ouro_status ignored = OURO_OK;
      return passing(first, count, answers ? out + first * network.outputs() : nullptr, ignored);
    };
  };
  *answered =
      share_rows(model.engine->pool(), rows, model.engine->sharing(), part(false), part(true));
  if (*answered < rows) passing(*answered, 1, nullptr, status);
  return status;
}

}  // namespace

ouro_model load_model(std::string_view file, const ouro_options& options) {
  const DefaultFloatMode mode;
  const BackendKind backend = backend_kind(options);
  Offer offer(file, options);
  if (const char* what = native_only(offer.bundle); what && backend != BackendKind::kNative) {
    throw Error(OURO_ERROR_UNSUPPORTED, std::string(what) + " runs on the back end 'native' only");
  }
  ouro_model model;
  model.proved = offer.check(backend == BackendKind::kAnyOrder);
  model.bundle = std::move(offer.bundle);
  // These are often most of the file, and of no more use.
  model.bundle.certificate = model.bundle.domain_tree = {};
  // The required specs say nothing of the rest of a larger domain, so the guard keeps it out.
  start(model, offer.required ? *offer.required : model.bundle.specs, options, offer.work);
  if (offer.required && offer.required->samples) {
    confirm_samples(model, *offer.required->samples, offer.work);
  }
  model.intake_counts = model.tally && model.intake && !model.boxes && !model.backend;
  model.narrows_doubles = model.goes_straight_to_engine;
  model.work = offer.work.spent();
  return model;
}

}  // namespace ouro

template <class In, class Out>
ouro_status ouro_model::infer_uncounted(const In* in, std::size_t rows, Out* out,
                                        std::size_t* answered) const noexcept {
  *answered = 0;
  if constexpr (std::is_same_v<In, float>) {
    if (needs_double) return OURO_ERROR_UNSUPPORTED;
    if (takes_floats_as_they_are) return ouro::run(*this, in, rows, out, answered);
  }
  if (integers) return integers->infer_batch(in, rows, out, answered);
  if constexpr (std::is_integral_v<In>) {
    return OURO_ERROR_UNSUPPORTED;
  } else {
    return ouro::run_through_intake(*this, in, rows, out, answered);
  }
}

template ouro_status ouro_model::infer_uncounted(const float*, std::size_t, float*,
                                                 std::size_t*) const noexcept;
template ouro_status ouro_model::infer_uncounted(const double*, std::size_t, float*,
                                                 std::size_t*) const noexcept;
template ouro_status ouro_model::infer_uncounted(const std::int64_t*, std::size_t, std::int64_t*,
                                                 std::size_t*) const noexcept;
