// The ONNX Runtime back ends, on the fake library whose path is the argument. The real library is
// tested from Python.
#include <cfenv>
#include <cstdlib>

#include "../small_bundles.h"
#include "backend/library.h"
#include "fake_onnxruntime.h"
#include "harness.h"

namespace {

using namespace harness;
using fake::Fault;

const char* library_path = nullptr;
fake::State* state = nullptr;

// Also puts the library back to its best conduct.
ouro_options fresh(const char* backend = "onnxruntime-cpu") {
  state->conduct = {};
  ouro_options options = OURO_OPTIONS_INIT;
  options.backend = backend;
  options.onnxruntime = library_path;
  return options;
}

Model open(const ouro_options& options, const Shape& shape = {4, 6, 5, 2}, size_t first = 2) {
  return {mixed_network(shape, first), make_guard(shape[0], 2), options};
}

void test_another_order_is_accepted() {
  for (size_t first = 0; first < 4; ++first) {
    ouro_options options = fresh();
    options.compare_every = 1;
    const Model model = open(options, {9, 12, 7, 5, 2}, first);
    const Floats rows = ouro::rows_within(model.guard, 512 + 37);
    const Answers got = model.on_host(rows), wanted = model.natively(rows);
    expect(got.status == OURO_OK && got.answered == wanted.answered, "every row is answered");
    expect(!same(got, wanted), "the fake library has an order of its own");
    for (size_t k = 0; k < got.outputs.size(); ++k) {
      const float answer = got.outputs[k];
      expect(std::abs(answer - wanted.outputs[k]) < 1e-5F, "the answers are close");
      expect(answer != 0 || !std::signbit(answer), "no answer is -0");
    }
  }
  expect(state->sizes_run == 1023 && !state->ran_other_size, "only probed sizes are run");
  expect(state->telemetry_was_off, "telemetry is off from the start");
}

// Flushing is within the promise, so however deep the network, no probe may get near it.
void test_the_deepest_network_is_accepted() {
  for (const ouro::Activation activation :
       {ouro::Activation::kLeakyRelu, ouro::Activation::kRelu}) {
    ouro::Network network = mixed_network(Shape(ouro::kMaxLayers + 1, 1));
    for (ouro::Layer& layer : network.nodes) {
      layer.activation = activation;
      layer.parameters = {0.3F};
    }
    const ouro_options options = fresh();
    state->conduct.flushes = true;
    expect(Model(network, make_guard(1, 2), options).backend != nullptr, "64 layers, flushing");
  }
}

void expect_imprecise(const fake::Conduct& conduct, const std::string& words, size_t first = 2,
                      const Shape& shape = {4, 6, 5, 2}) {
  const ouro_options options = fresh();
  state->conduct = conduct;
  expect_refusal(OURO_ERROR_PRECISION, words, [&] { open(options, shape, first); });
}

void test_reduced_precision_is_refused() {
  const auto with = [](Fault fault, size_t layer = SIZE_MAX, size_t rows = 0) {
    fake::Conduct conduct;
    conduct.fault = fault;
    conduct.only_layer = layer;
    conduct.only_rows = rows;
    return conduct;
  };
  expect_imprecise(with(Fault::kTf32), "onnxruntime-cpu: it does not compute in plain float32");
  for (size_t layer = 0; layer < 3; ++layer) {
    for (size_t first = 0; first < 4; ++first) {
      for (const Fault fault : {Fault::kTf32, Fault::kShortWeights, Fault::kShortValues,
                                Fault::kShortSums, Fault::kOneBitShort, Fault::kNotANumber}) {
        expect_imprecise(with(fault, layer), "probing products", first);
      }
    }
    expect_imprecise(with(Fault::kTruncatedSums, layer), "probing sums");
    expect_imprecise(with(Fault::kShortBiases, layer), "probing biases");
  }
  for (const size_t layer : {0U, 31U, 63U}) {
    for (const Fault fault : {Fault::kTf32, Fault::kTruncatedSums, Fault::kShortBiases}) {
      expect_imprecise(with(fault, layer), "plain float32", 2, Shape(ouro::kMaxLayers + 1, 2));
    }
  }
  for (size_t rows = 1; rows <= 512; rows *= 2) {
    expect_imprecise(with(Fault::kTf32, 1, rows), "in a batch of " + std::to_string(rows) + " ");
  }
  expect_imprecise(with(Fault::kHalfRange), "probing products");
  expect_imprecise(with(Fault::kMergedLayers), "probing products", 0);
  expect_imprecise(with(Fault::kStaleWeights), "probing the model");
}

void test_comparing() {
  const Floats row = {0.1F, 0.7F, -0.3F, 1.3F};
  for (const std::uint64_t every : {std::uint64_t{0}, std::uint64_t{1}, std::uint64_t{5}}) {
    ouro_options options = fresh();
    options.compare_every = every;
    const Model model = open(options);
    expect(model.on_host(row).status == OURO_OK, "it starts well");
    state->conduct.fault = Fault::kTf32;
    size_t passed = 0;
    while (passed < 20 && model.on_host(row).status == OURO_OK) ++passed;
    expect(passed == (every == 0 ? 20 : every - 1), "one row in so many is compared");
    state->conduct.fault = Fault::kNone;
    const Answers after = model.on_host(row);
    expect(every == 0 ||
               (after.status == OURO_ERROR_PRECISION && matches(after.outputs, {}, after.answered)),
           "a back end that was caught answers no more");
  }

  ouro_options options = fresh();
  options.compare_every = 10;
  const Model model = open(options);
  state->conduct.fault = Fault::kTf32;
  state->conduct.only_rows = 128;
  const Answers got = model.on_host(ouro::rows_within(model.guard, 512 + 100));
  expect(got.status == OURO_ERROR_PRECISION && got.answered == 512 &&
             got.outputs[1023] != kUntouched &&
             std::count(got.outputs.begin(), got.outputs.end(), kUntouched) == 2 * 100 + 8,
         "the part with the wrong answer is withheld");

  options = fresh();
  options.compare_every = UINT64_MAX;
  const Model rare = open(options);
  const Floats rows = ouro::rows_within(rare.guard, 9);
  expect(rare.on_host(rows).status == OURO_OK && rare.on_host(rows).status == OURO_OK, "no wrap");

  const Model unwatched = open(fresh());
  state->conduct.fault = Fault::kNotANumber;
  expect(unwatched.on_host(row).status == OURO_ERROR_PRECISION, "NaN is never an answer");
}

void test_gpu_providers() {
  auto& settings = state->conduct.settings;
  ouro_options options = fresh("onnxruntime-cuda");
  options.device = 3;
  open(options, {2, 1});
  expect(settings["providers"] == "cuda" && settings["device_id"] == "3" &&
             settings["session.disable_cpu_ep_fallback"] == "1" && settings["rewrites"] == "0",
         "the CUDA provider runs alone");
  expect(std::getenv("NVIDIA_TF32_OVERRIDE") == nullptr, "it leaves the rest of the process alone");

  open(fresh("onnxruntime-tensorrt"), {2, 1});
  expect(settings["providers"] == "tensorrt" && settings["trt_fp16_enable"] == "0" &&
             settings["trt_engine_cache_enable"] == "0" &&
             settings["trt_profile_min_shapes"] == "input:1x2" &&
             settings["trt_profile_max_shapes"] == "input:65536x2" &&
             settings["session.disable_cpu_ep_fallback"] == "1" && settings["rewrites"] == "0",
         "the TensorRT provider runs alone, on one new engine");

  for (const char* backend : {"onnxruntime-cuda", "onnxruntime-tensorrt"}) {
    options = fresh(backend);
    for (const char* name : {"NVIDIA_TF32_OVERRIDE", "CUBLAS_EMULATE_SINGLE_PRECISION",
                             "ORT_LOAD_CONFIG_FROM_MODEL"}) {
      setenv(name, "1", 1);
      expect_refusal(OURO_ERROR_PRECISION, name, [&] { open(options); });
      unsetenv(name);
    }
    state->conduct.has_gpu = false;
    expect_refusal(OURO_ERROR_BACKEND, "no such provider in this build", [&] { open(options); });
  }
}

void test_what_is_missing() {
  ouro_options options = fresh("onnxruntime");
  expect_refusal(OURO_ERROR_ARGUMENT, "choose one of: native cuda", [&] { open(options); });
  options = fresh();
  state->conduct.is_too_old = true;
  expect_refusal(OURO_ERROR_BACKEND, "1.2 is too old", [&] { open(options); });
  options.onnxruntime = "./absent.so";
  expect_refusal(OURO_ERROR_BACKEND, "absent.so", [&] { open(options); });
  options.onnxruntime = "libm.so.6";
  expect_refusal(OURO_ERROR_BACKEND, "no function OrtGetApiBase", [&] { open(options); });
}

void test_failing_calls() {
  for (const char* backend : {"onnxruntime-cpu", "onnxruntime-cuda", "onnxruntime-tensorrt"}) {
    for (int call = 1; call <= 18; ++call) {
      const ouro_options options = fresh(backend);
      state->conduct.fail_call = call;
      expect_refusal(OURO_ERROR_BACKEND, "as arranged", [&] { open(options, {2, 1}); });
    }
  }
  const Model model = open(fresh());
  const Floats rows = ouro::rows_within(model.guard, 3);
  for (int call = 1; call <= 3; ++call) {
    state->conduct.fail_call = call;
    const Answers got = model.on_host(rows);
    expect(got.status == OURO_ERROR_BACKEND && got.answered == 0 && matches(got.outputs, {}, 0),
           "a failed run answers nothing");
  }
  expect(model.on_host(rows).status == OURO_OK, "and the next may succeed");
}

void test_the_callers_rounding_mode_does_not_count() {
  const Model model = open(fresh());
  const Floats rows = ouro::rows_within(model.guard, 20);
  const Answers wanted = model.on_host(rows);
  std::fesetround(FE_UPWARD);
  const Answers got = model.on_host(rows);
  expect(std::fegetround() == FE_UPWARD, "the mode is put back");
  std::fesetround(FE_TONEAREST);
  expect(same(got, wanted), "the answers are the same");
}

void test_c_api() {
  size_t size = 0, answered = 9;
  const char* bundle = example_bundle("0.5", &size);
  ouro_options options = fresh();
  options.threads = 3;
  ouro_model* model = nullptr;
  ouro_error error;
  expect(ouro_load_memory(bundle, size, &options, &model, &error) == OURO_OK, error.message);
  expect(state->conduct.settings["threads"] == "3" && state->conduct.settings["rewrites"] == "0" &&
             state->conduct.settings["providers"].empty(),
         "the CPU provider's settings");
  const float in[] = {0.5F, 2, 0.5F, 2.5F};
  float out[] = {0, 0};
  expect(ouro_backend_name(model) == std::string("onnxruntime-cpu"), "its name");
  expect(ouro_infer(model, in, out) == OURO_OK && out[0] == 5.5F, "one row");
  expect(ouro_infer_batch(model, in, 2, out, &answered) == OURO_ERROR_FRACTION && answered == 1,
         "a batch");
  expect(ouro_infer_device(model, in, 1, out, nullptr, nullptr) == OURO_ERROR_UNSUPPORTED,
         "no device arrays");
  ouro_free(model);
  state->conduct.fault = Fault::kTf32;
  expect(ouro_load_memory(bundle, size, &options, &model, &error) == OURO_ERROR_PRECISION &&
             model == nullptr,
         "ouro_load refuses 10 bits");
}

}  // namespace

int main(int count, char** arguments) try {
  if (count != 2) return 2;
  for (const char* name : {"ORT_DISABLE_TELEMETRY", "NVIDIA_TF32_OVERRIDE"}) unsetenv(name);
  library_path = arguments[1];
  decltype(fake_onnxruntime_state)* find_state = nullptr;
  ouro::Library(library_path, "build it first").find("fake_onnxruntime_state", find_state);
  state = find_state();

  test_another_order_is_accepted();
  test_the_deepest_network_is_accepted();
  test_reduced_precision_is_refused();
  test_comparing();
  test_gpu_providers();
  test_what_is_missing();
  test_failing_calls();
  test_the_callers_rounding_mode_does_not_count();
  test_c_api();
  expect_native_guard(fresh(), &Model::on_host, 515);
  ouro_options watched = fresh();
  watched.compare_every = 3;
  expect_native_guard(watched, &Model::on_host, 7);
  expect_safe_in_threads(watched, &Model::on_host);
  expect(state->live_objects == 0, "everything is released");
  return verdict();
} catch (const std::exception& fault) {
  std::fprintf(stderr, "FAILED: %s\n", fault.what());
  return 1;
}
