// The back end "cuda". With the argument "gpu" it needs a real one; otherwise the loader must find
// the mock driver, which also lets it test failures.
#include <cstring>

#include "../small_bundles.h"
#include "backend/cuda/device.h"
#include "backend/cuda/image.h"
#include "backend/library.h"
#include "harness.h"
#include "mock_driver.h"

namespace {

using namespace harness;
using ouro::cuda::Device;

mock::State* driver = nullptr;  // Null on a real GPU.
const Device* device = nullptr;

ouro_options on_gpu(std::uint64_t compare_every = 0) {
  ouro_options options = OURO_OPTIONS_INIT;
  options.backend = "cuda";
  options.compare_every = compare_every;
  return options;
}

struct DeviceArray {
  ouro::cuda::Held<float> memory;
  size_t count;

  explicit DeviceArray(const Floats& values) : count(values.size()) {
    const Device::Scope scope(*device);
    memory = device->allocate<float>(count);
    device->upload(memory.get(), values.data(), count * sizeof(float), nullptr);
  }
  Floats read() const {
    const Device::Scope scope(*device);
    Floats values(count);
    device->download(values.data(), memory.get(), count * sizeof(float), nullptr);
    return values;
  }
};

ouro::cuda::Held<CUstream_st> new_stream() {
  const Device::Scope scope(*device);
  return device->new_stream();
}

template <class Work>
void while_pinned(Floats& values, Work work) {
  int (*pin)(void*, size_t, unsigned) = nullptr;
  int (*unpin)(void*) = nullptr;
  const ouro::Library library("libcuda.so.1", "it needs a driver");
  library.find("cuMemHostRegister_v2", pin);
  library.find("cuMemHostUnregister", unpin);
  const Device::Scope scope(*device);
  expect(pin(values.data(), values.size() * sizeof(float), 0) == 0, "memory is pinned");
  work();
  expect(unpin(values.data()) == 0, "and unpinned");
}

// Batches of odd size go on a stream of their own, and the others on the default one.
Answers on_device(const Model& model, const Floats& rows) {
  Answers got = model.blank(rows);
  const DeviceArray in(rows), out(got.outputs);
  const auto stream = model.count(rows) % 2 == 1 ? new_stream() : nullptr;
  got.status = model.backend->infer_device(in.memory.get(), model.count(rows), out.memory.get(),
                                           &got.answered, stream.get());
  got.outputs = out.read();
  return got;
}

void expect_native_bits(const Model& model, const Floats& rows, const std::string& what) {
  const Answers wanted = model.natively(rows);
  const std::string label = infer_reference::describe(what, model.network) + ", " +
                            std::to_string(model.count(rows)) + " rows";
  expect(wanted.status == OURO_OK, label + " are admitted");
  expect(same(model.on_host(rows), wanted), label + " on the host");
  expect(same(on_device(model, rows), wanted), label + " on the device");
}

void test_same_bits() {
  const struct {
    Shape shape;
    const char* kernel;
    size_t rows;  // Enough for a second turn of the mock's blocks.
  } cases[] = {
      {{9, 32, 32, 1}, "ouro_registers", 803},
      {{1, 5}, "ouro_registers", 900},
      {{3, 17, 4, 2, 31, 3}, "ouro_registers", 300},
      {{2, 6, 1, 5, 32}, "ouro_registers", 257},
      {{40, 16, 4}, "ouro_registers", 129},
      {{1, 1}, "ouro_tiles_16", 70},
      {{37, 4, 33, 3}, "ouro_tiles_16", 65},
      {{3, 300, 2, 7}, "ouro_tiles_16", 51},
      {{2, 766, 1}, "ouro_tiles_16", 17},
      {{2, 767, 1}, "ouro_tiles_4", 15},
      {{1000, 5}, "ouro_tiles_4", 13},
      {{4096, 1}, "ouro_tiles_1", 5},
      {{1, 4096}, "ouro_tiles_1", 5},
  };
  size_t turn = 0;
  for (const auto& [shape, kernel, rows] : cases) {
    for (size_t variant = 0; variant < (driver != nullptr ? 1 : 4); ++variant) {
      const Model model(mixed_network(shape, ++turn), make_guard(shape[0], 2), on_gpu());
      Shape sizes = {1, rows};
      if (driver == nullptr)
        sizes.push_back(30'000'000 / (30 + shape[0] + shape[1] + shape.back()));
      for (const size_t size : sizes) {
        expect_native_bits(model, ouro::rows_within(model.guard, size), "random");
      }
      expect(driver == nullptr || driver->last_kernel == kernel, std::string("it takes ") + kernel);
    }
  }
}

void test_large_networks() {
  for (const Shape& shape : {Shape{9, 300, 300, 1}, Shape{784, 256, 256, 10}, Shape{4096, 4096, 5},
                             Shape(ouro::kMaxLayers + 1, 32)}) {
    const Model model(mixed_network(shape), make_guard(shape[0], 2), on_gpu(97));
    expect_native_bits(model, ouro::rows_within(model.guard, 259), "large");
  }
}

void test_smooth_activations() {
  for (const Shape& shape : {Shape{3, 6, 5, 2}, Shape{3, 70, 2, 33}}) {
    ouro::Network network = mixed_network(shape, 0);
    network.nodes[0].activation = network.nodes[2].activation = ouro::Activation::kTanh;
    network.nodes[1].activation = ouro::Activation::kSigmoid;
    const Model model(network, make_guard(3), on_gpu(1));
    Random random{1};
    expect_native_bits(model, random.floats(300, 9), "smooth");
  }
}

// Subnormal numbers, zeros of both signs, overflow and NaN, through every activation.
void test_extremes() {
  for (const Shape& shape : {Shape{3, 6, 5, 2}, Shape{3, 2, 33, 1}}) {
    for (size_t first = 0; first < 4; ++first) {
      ouro::Network network = mixed_network(shape, first);
      network.centre = {0, 0, 0};
      for (ouro::Layer& layer : network.nodes) {
        for (float& bias : layer.bias) bias = bias < 0 ? -0.0F : bias * 1e-40F;
        for (float& weight : layer.weight) weight *= 4;
      }
      const Model model(network, make_guard(3), on_gpu(1));
      Random random{first};
      Floats rows = {0, -0.0F, 0, kInfinity, 1, 1};
      for (const float scale : {1e-44F, 1e-39F, 1e-37F, 1e37F, 3e38F}) {
        for (const float value : random.floats(24, scale)) rows.push_back(value);
      }
      expect_native_bits(model, rows, "extreme");
    }
  }
}

void test_more_rows_than_one_copy_takes() {
  const Model model(mixed_network({1, 1}), make_guard(1, 2), on_gpu());
  Floats rows = ouro::rows_within(model.guard, 65536 + 3);
  rows[65537] = 3;
  expect(same(model.on_host(rows), model.natively(rows)), "a bad row in the second part");
}

void test_arrays_are_checked() {
  size_t size = 0, answered = 9;
  const char* bundle = example_bundle("0.5", &size);
  const ouro_options options = on_gpu();
  ouro_model* model = nullptr;
  ouro_error error;
  expect(ouro_load_memory(bundle, size, &options, &model, &error) == OURO_OK, error.message);
  expect(std::strcmp(ouro_backend_name(model), "cuda") == 0, "its name");
  Floats host = {0.5F, 2, 0.25F, 11};
  const DeviceArray in(host), out(Floats(2, kUntouched));
  const auto infer = [&](const float* from, size_t rows, float* to) {
    return ouro_infer_device(model, from, rows, to, &answered, nullptr);
  };
  float *from = in.memory.get(), *to = out.memory.get();
  expect(infer(host.data(), 1, to) == OURO_ERROR_ARGUMENT, "inputs on the host");
  expect(infer(from, 1, host.data()) == OURO_ERROR_ARGUMENT, "outputs on the host");
  while_pinned(host, [&] {
    expect(infer(host.data(), 1, to) == OURO_ERROR_ARGUMENT, "inputs in pinned host memory");
    expect(infer(from, 1, host.data()) == OURO_ERROR_ARGUMENT, "outputs in pinned host memory");
  });
  expect(infer(from, size_t{1} << 40U, to) == OURO_ERROR_ARGUMENT, "too many rows");
  expect(infer(from, SIZE_MAX / 4 + 2, to) == OURO_ERROR_ARGUMENT, "a size that wraps round");
  expect(infer(from, 2, to) == OURO_ERROR_DOMAIN && answered == 1 &&
             out.read() == Floats{5.5F, kUntouched},
         "arrays on the device");
  ouro_free(model);

  ouro_options absent = on_gpu();
  absent.device = UINT32_MAX;
  expect_refusal(OURO_ERROR_BACKEND, "back end cuda: cannot find GPU 4294967295",
                 [&] { Model(echo(), make_guard(3, 1), absent); });
}

// ---- With the mock driver only ----

void test_another_device() {
  ouro_options options = on_gpu();
  options.device = 1;
  const Model model(echo(), make_guard(3, 1), options);
  const Floats row = {0, 0, 1};
  expect(same(model.on_host(row), model.natively(row)), "the second GPU answers");
  expect(on_device(model, row).status == OURO_ERROR_ARGUMENT, "but not from the first's memory");
}

void test_wrong_bits_are_refused() {
  const auto open = [] { return Model(echo(), make_guard(3, 1), on_gpu(1)); };
  driver->spoil_answers = true;
  expect_refusal(OURO_ERROR_PRECISION, "plain float32", open);
  driver->spoil_answers = false;
  driver->skip_guard = true;
  expect_refusal(OURO_ERROR_PRECISION, "guard differs", open);
  driver->skip_guard = false;
  for (const Run& run : {Run(&Model::on_host), Run(on_device)}) {
    const Model model = open();
    const Floats rows = ouro::rows_within(model.guard, 4100);
    driver->spoil_answers = true;
    const Answers got = run(model, rows);
    driver->spoil_answers = false;
    expect(got.status == OURO_ERROR_PRECISION && got.answered == 0, "one wrong bit is noticed");
    expect(run(model, rows).status == OURO_ERROR_PRECISION, "and remembered");
  }
}

void test_failing_calls() {
  const auto open = [] { return Model(mixed_network({1, 1}), make_guard(1, 1), on_gpu(1)); };
  const int before = driver->live_objects;
  driver->fail_call = 1'000'000;
  open();
  const int calls = 1'000'000 - driver->fail_call;
  for (int call = 1; call <= calls; call += call < 40 || call > calls - 40 ? 1 : 13) {
    driver->fail_call = call;
    expect_refusal(OURO_ERROR_BACKEND, "as arranged (CUDA error 999)", open);
    expect(driver->live_objects == before, "a failed load leaves nothing behind");
  }

  const Model model = open();
  const Floats rows = {0.5F, 1, -1};
  const DeviceArray in(rows), out(rows);
  const auto stream = new_stream();
  for (const bool host : {true, false}) {
    int failed = 0;
    for (;; ++failed) {
      driver->fail_call = failed + 1;
      Answers got = host ? model.on_host(rows) : model.blank(rows);
      if (!host) {
        got.status = model.backend->infer_device(in.memory.get(), 3, out.memory.get(),
                                                 &got.answered, stream.get());
      }
      if (driver->fail_call != 0) break;
      expect(got.status == OURO_ERROR_BACKEND && got.answered == 0 && matches(got.outputs, {}, 0),
             "a failed call answers nothing");
    }
    driver->fail_call = 0;
    expect(failed >= 5 && same(model.on_host(rows), model.natively(rows)), "and it recovers");
  }
  driver->fail_call = 1;
  driver->failure = ouro::cuda::kOutOfMemory;
  expect(model.on_host(rows).status == OURO_ERROR_MEMORY, "the GPU's memory may run out");
}

}  // namespace

int main(int count, char** arguments) try {
  const bool real = count == 2 && std::strcmp(arguments[1], "gpu") == 0;
  if (!real && ouro::cuda::kernel_image() == nullptr) {
    expect_refusal(OURO_ERROR_UNSUPPORTED, "with nvcc",
                   [] { Model(echo(), make_guard(3, 1), on_gpu()); });
    return verdict();
  }
  if (!real) {
    decltype(mock_driver_state)* find_state = nullptr;
    ouro::Library("libcuda.so.1", "run this with ctest").find("mock_driver_state", find_state);
    driver = find_state();
  }
  const Device first(0);
  device = &first;
  const int before = real ? 0 : driver->live_objects;

  test_same_bits();
  test_extremes();
  test_smooth_activations();
  test_more_rows_than_one_copy_takes();
  test_arrays_are_checked();
  for (const Run& run : {Run(&Model::on_host), Run(on_device)}) {
    expect_native_guard(on_gpu(5), run, real ? 300'001 : 9);
    expect_safe_in_threads(on_gpu(3), run);
  }
  expect_native_guard(on_gpu(), on_device, 300);
  if (real) {
    test_large_networks();
  } else {
    test_another_device();
    test_wrong_bits_are_refused();
    test_failing_calls();
    expect(driver->live_objects == before, "everything is released");
  }
  return verdict();
} catch (const std::exception& fault) {
  std::fprintf(stderr, "FAILED: %s\n", fault.what());
  return 1;
}
