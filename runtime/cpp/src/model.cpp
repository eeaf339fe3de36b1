#include "model.h"

#include <memory>
#include <utility>

#include "check/box.h"
#include "check/rounding.h"
#include "error.h"

namespace ouro {
namespace {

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

void start(ouro_model& model, const SpecSet& served, const ouro_options& options, Work& work) {
  const Bundle& bundle = model.bundle;
  const bool clamp = options.clamp != 0;
  if (bundle.integers) {
    model.integers = std::make_unique<IntegerEngine>(bundle, served, clamp, options.threads);
    return;
  }
  const Guard guard = guard_of(served, clamp);
  const Engine& engine =
      model.engine.emplace(bundle.network, guard, options.kernel, options.threads);
  if (served.only_in_boxes) model.boxes = std::make_shared<BoxUnion>(served, clamp, work);
  model.backend = open_backend({bundle.network, guard, engine, model.boxes}, options);
}

// Null unless only the native back end runs the model.
const char* native_only(const Bundle& bundle) {
  if (bundle.integers) return "an integer model";
  if (bundle.network.is_binary()) return "a binary model";
  return bundle.network.is_chain() ? nullptr : "a model with skip connections";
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
  model.work = offer.work.spent();
  return model;
}

}  // namespace ouro

ouro_status ouro_model::infer_batch(const float* in, std::size_t rows, float* out,
                                    std::size_t* answered) const noexcept {
  if (integers) return integers->infer_batch(in, rows, out, answered);
  if (backend) return backend->infer_batch(in, rows, out, answered);
  if (!boxes) return engine->infer_batch(in, rows, out, answered);
  const std::size_t inputs = bundle.network.inputs(), outputs = bundle.network.outputs();
  for (*answered = 0; *answered < rows; ++*answered) {
    const ouro_status status =
        boxes->infer(*engine, in + *answered * inputs, out + *answered * outputs);
    if (status != OURO_OK) return status;
  }
  return OURO_OK;
}
