// Every kernel that this CPU has, against a plain reading of docs/internals/inference.md.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <new>
#include <string>
#include <thread>
#include <vector>

#include "error.h"
#include "flush_modes.h"
#include "infer/engine.h"
#include "infer_reference.h"

namespace {

using namespace infer_reference;

std::atomic<size_t> allocations{0};

// 22 rows are one tile of each height: 12, 6, 3 and 1.
void test_shapes() {
  Random random{1};
  const auto run = [&](const Shape& shape, size_t rows, const Shape& shorter = {}) {
    const Network network = make_network(shape, random);
    expect_reference(network, random.floats(rows * shape[0], 2), "shapes", shorter);
  };
  for (size_t width = 1; width <= 70; ++width) {
    run({width, 71 - width}, 22);
    run({3, width, width, 1 + width % 6}, 22);
  }
  for (size_t groups = 5; groups <= 22; ++groups) run({2, 50, groups * 16 - groups % 3, 2}, 22);
  for (int trial = 0; trial < 60; ++trial) {
    Shape shape(2 + random.below(5));
    for (size_t& width : shape) width = 1 + random.below(random.below(2) == 0 ? 8 : 100);
    run(shape, 1 + random.below(30));
  }
  Shape every_size(40);
  for (size_t size = 0; size < every_size.size(); ++size) every_size[size] = size;
  run({9, 32, 32, 1}, 1024, every_size);
  run({9, 300, 300, 1}, 22);
  run({784, 40, 10}, 22);
  run(Shape(ouro::kMaxLayers + 1, 7), 22);
  // Each side of every limit on the stack buffers.
  for (const size_t width : Shape{1008, 1009, 1344, 1345, 2704, 2705}) run({3, width, 5}, 13);
  run({ouro::kMaxWidth, 5, 5, ouro::kMaxWidth}, 4);
  run({ouro::kMaxWidth, 1, ouro::kMaxWidth, 3}, 7);
}

// Whole numbers make sums of exactly 0 common. Biases of `reach` go past every possible sum.
Network make_binary(const Shape& shape, Random& random, float reach) {
  Network network = make_network(shape, random);
  network.centre.assign(shape[0], 0);
  for (ouro::Layer& layer : network.nodes) {
    const bool last = &layer == &network.nodes.back();
    layer.activation = last ? Activation::kLinear : Activation::kSign;
    if (last && random.below(3) == 0) break;
    layer.parameters.first = last ? 0 : static_cast<float>(random.below(3)) - 1;
    for (float& weight : layer.weight) weight = static_cast<float>(random.below(3)) - 1;
    for (float& bias : layer.bias) bias = std::round(bias * reach * 4) / 2;
  }
  return network;
}

void test_binary() {
  Random random{9};
  const auto run = [&](const Shape& shape, size_t rows, float reach = 3) {
    const Network network = make_binary(shape, random, reach);
    Floats inputs = random.floats(rows * shape[0], 3);
    for (size_t k = 0; k < inputs.size() / 2; ++k) inputs[k] = std::round(inputs[k]);
    expect_reference(network, inputs, "binary");
  };
  for (const size_t width : Shape{1, 3, 4, 5, 16, 47, 48, 49, 63, 64, 65, 96, 128, 129, 257}) {
    run({5, width, 1 + width % 7}, 22);
    for (const float reach : {3.0F, 3.0F, 90.0F})
      run({5, width, 130 - width % 128, width, 6}, 22, reach);
  }
  run({4, 500, 513, 40, 10}, 7);
  // The largest count: every product is -1, or every one is 1. The limit may need one more bit.
  for (const size_t width : Shape{1, 63, 64, ouro::kMaxWidth}) {
    const auto most = static_cast<float>(width);
    for (const float bias : {most - 1, most, most + 1, most + 9, -most, -most - 9}) {
      Network network = make_binary({1, width, 2, 2}, random, 0);
      for (ouro::Layer& layer : network.nodes) layer.weight.assign(layer.weight.size(), 1);
      network.nodes[1].bias.assign(2, bias);
      expect_reference(network, {-1, 1, 0}, "binary, at the largest count");
    }
  }
  run({2, 3, ouro::kMaxWidth, 3}, 4);
}

// One number for every CPU. It covers each kind of layer and activation, clamping and subnormals.
void test_signature() {
  constexpr size_t kRows = 100, kInputs = 19;
  Random random{2};
  const Network plain = make_network({kInputs, 32, 100, 70, 3, 20, 2}, random);
  Network bent = plain, tiny = plain;
  bent.nodes[0].activation = bent.nodes[3].activation = Activation::kLeakyRelu;
  bent.nodes[2].activation = Activation::kClip;
  bent.nodes[0].parameters = bent.nodes[3].parameters = {0.1F};
  bent.nodes[2].parameters = {-0.5F, 0.75F};
  for (ouro::Layer& layer : tiny.nodes) {
    for (float& bias : layer.bias) bias *= 1e-38F;
  }
  for (float& weight : tiny.nodes[0].weight) weight *= 1e-38F;
  Guard guard = make_guard(kInputs, 1.5F);
  guard.clamp = true;
  const Floats rows = random.floats(kRows * kInputs, 2);
  const auto sign = [&](const auto& answer) {
    std::uint64_t signature = 0;
    for (const Network& network : {plain, bent, tiny}) {
      for (const float value : answer(network)) signature = signature * 1000003U + bits(value);
    }
    return signature;
  };

  constexpr std::uint64_t kSignature = 15890400827404665735U;
  Floats clamped = rows;
  for (float& value : clamped) value = std::clamp(value, -1.5F, 1.5F);
  const auto documented = sign([&](const Network& network) { return reference(network, clamped); });
  expect(documented == kSignature, "the reference's signature is " + std::to_string(documented));
  for (const std::string& kernel : ouro::available_kernels()) {
    const std::uint64_t signature = sign([&](const Network& network) {
      Floats got(kRows * network.outputs());
      Engine(network, guard, kernel.c_str()).infer_batch(rows.data(), kRows, got.data(), nullptr);
      return got;
    });
    expect(signature == kSignature, kernel + ": the signature is " + std::to_string(signature));
  }
}

// A skipped product would leave the sum at -0 where the full chain gives +0.
void test_signed_zeros() {
  Random random{3};
  for (const size_t outputs : Shape{1, 20}) {
    Network network = make_network({2, 60, outputs}, random);
    network.nodes[0].activation = Activation::kRelu;
    network.nodes[0].bias.assign(60, -100);
    network.nodes[1].activation = Activation::kLinear;
    network.nodes[1].bias.assign(outputs, -0.0F);
    expect_answers(network, make_guard(2), random.floats(44, 1), Floats(22 * outputs), "zeros");
  }
}

// Infinity times the zero weight of a padding lane is NaN, which must stay in that lane.
void test_overflow() {
  Random random{4};
  for (const Shape& shape : {Shape{3, 5, 1}, Shape{3, 50, 7, 2}, Shape{3, 2, 50, 20}}) {
    Network network = make_network(shape, random);
    Floats rows = random.floats(66, 3e38F);
    rows[4] = kInfinity;
    rows[30] = -kInfinity;
    expect_reference(network, rows, "overflow of mixed signs");
    for (ouro::Layer& layer : network.nodes) layer.weight.assign(layer.weight.size(), 2);
    expect_reference(network, rows, "overflow of one sign");
  }
}

// ReLU layers and then one output have code of their own. Overflow must not leak from the lanes
// past a layer's width.
void test_one_sum() {
  Random random{10};
  for (const size_t width : Shape{5, 16, 17, 32, 33, 63, 64, 65, 100, 112, 170, 330}) {
    for (const Shape& shape : {Shape{18, width, 1}, Shape{2, width, 40, width, 1}}) {
      Network network = make_network(shape, random);
      for (ouro::Layer& layer : network.nodes) layer.activation = Activation::kRelu;
      expect_reference(network, random.floats(13 * shape[0], 2), "a last ReLU");
      network.nodes.back().activation = Activation::kLinear;
      Floats rows = random.floats(13 * shape[0], 2);
      expect_reference(network, rows, "one sum");
      for (ouro::Layer& layer : network.nodes) layer.weight.assign(layer.weight.size(), 2);
      rows[0] = kInfinity;
      rows[shape[0]] = -kInfinity;
      expect_reference(network, rows, "one sum that overflows");
    }
  }
}

void test_subnormals() {
  Random random{5};
  Network network = make_network({9, 60, 20, 3}, random);
  network.centre.assign(9, 0);
  for (ouro::Layer& layer : network.nodes) layer.bias.assign(layer.outputs, 0);
  const Floats rows = random.floats(22 * network.inputs(), 1e-37F);
  expect_reference(network, rows, "subnormals");
  const Floats gradual = reference(network, rows);
  for (const unsigned flush : kFlushModes) {
    if (flush == 0) continue;
    const FloatMode mode(FE_TONEAREST, flush);
    expect(!matches(reference(network, rows), gradual, gradual.size()), "flushing has an effect");
    expect_reference(network, rows, "flush to zero");
  }
}

void expect_refusal(const Engine& engine, const Network& network, const Floats& rows, size_t bad,
                    const Floats& wanted, ouro_status status) {
  const std::string label = describe(engine.kernel_name(), network) + ": status " +
                            std::to_string(status) + " at row " + std::to_string(bad);
  Floats got(wanted.size(), kUntouched);
  expect(
      engine.infer(&rows[bad * network.inputs()], got.data()) == status && matches(got, wanted, 0),
      label);
  size_t answered = bad + 1;
  expect(engine.infer_batch(rows.data(), rows.size() / network.inputs(), got.data(), &answered) ==
                 status &&
             answered == bad && matches(got, wanted, bad * network.outputs()),
         label + " of a batch");
}

// Even inputs are integers. Each fault visits every input, and so every row of every tile.
void test_guard(size_t inputs, bool clamp) {
  constexpr size_t kRows = 22;
  Random random{6};
  const Network network = make_network({inputs, 6, 2}, random);
  Guard guard = make_guard(inputs, 3);
  guard.clamp = clamp;
  for (size_t i = 0; i < inputs; i += 2) guard.integer[i] = true;
  Floats good(kRows * inputs);
  for (float& value : good) value = static_cast<float>(random.below(7)) - 3;  // Ends included.
  good[0] = -0.0F;
  const Floats wanted = reference(network, good);
  expect_answers(network, guard, good, wanted, "inside the guard");

  const float past = std::nextafter(3.0F, 4.0F);
  for (const std::string& kernel : ouro::available_kernels()) {
    const Engine engine(network, guard, kernel.c_str());
    for (size_t step = 0; step < std::max(inputs, kRows); ++step) {
      const size_t row = step % kRows;
      const size_t input = step % inputs;
      const auto refuses = [&](float value, ouro_status status) {
        Floats rows = good;
        if (row + 1 < kRows) rows.back() = kNan;  // Only the first bad row counts.
        rows[row * inputs + input] = value;
        expect_refusal(engine, network, rows, row, wanted, status);
      };
      refuses(kNan, OURO_ERROR_NAN);
      if (guard.integer[input]) {
        for (const float x : {0.5F, -1e-45F, past, 8388607.5F}) refuses(x, OURO_ERROR_FRACTION);
      }
      if (clamp) continue;
      const float outside = guard.integer[input] ? 4 : past;
      for (const float x : {outside, -outside, 1e30F, -kInfinity}) refuses(x, OURO_ERROR_DOMAIN);
    }
    if (inputs < 4) continue;
    Floats rows = good;
    rows[1] = 9;
    rows[2] = 0.5F;
    expect_refusal(engine, network, rows, 0, wanted, OURO_ERROR_FRACTION);
    rows[3] = kNan;
    expect_refusal(engine, network, rows, 0, wanted, OURO_ERROR_NAN);
  }
}

void test_clamp() {
  Random random{7};
  const Network network = make_network({19, 6, 2}, random);
  Guard guard = make_guard(19, 1.5F);
  guard.clamp = true;
  guard.integer[17] = true;  // Its ends are -1 and 1.
  Floats rows = random.floats(22 * network.inputs(), 4);
  rows[0] = kInfinity;
  rows[17] = -kInfinity;
  Floats clamped = rows;
  for (size_t i = 0; i < rows.size(); ++i) {
    const bool integer = guard.integer[i % 19];
    if (integer) rows[i] = std::trunc(rows[i]);
    const float end = integer ? 1 : 1.5F;
    clamped[i] = std::clamp(rows[i], -end, end);
  }
  expect_answers(network, guard, rows, reference(network, clamped), "clamp");
}

// Sanitizers do not see masked loads, so the rows end where an unreadable page begins.
void test_reads_stay_inside() {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  void* memory =
      mmap(nullptr, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return expect(false, "mmap");  // NOLINT(performance-no-int-to-ptr)
  float* end = static_cast<float*>(memory) + page / sizeof(float);
  expect(mprotect(end, page, PROT_NONE) == 0, "mprotect");
  Random random{8};
  for (size_t inputs = 1; inputs <= 33; ++inputs) {
    const Network network = make_network({inputs, 1}, random);
    for (const std::string& kernel : ouro::available_kernels()) {
      const Engine engine(network, make_guard(inputs), kernel.c_str());
      float out[12];
      expect(engine.infer(end - inputs, out) == OURO_OK &&
                 engine.infer_batch(end - 12 * inputs, 12, out, nullptr) == OURO_OK,
             describe(kernel, network) + ": rows at the end of a page");
    }
  }
  munmap(memory, 2 * page);
}

void test_threads_and_allocation() {
  Random random{9};
  const Network network = make_network({9, 64, 32, 1}, random);
  const Floats rows = random.floats(22 * network.inputs(), 1);
  const Floats wanted = reference(network, rows);
  const Floats bad(9, kNan);
  for (const std::string& kernel : ouro::available_kernels()) {
    const size_t at_start = allocations;
    const Engine engine(network, make_guard(9), kernel.c_str());
    expect(allocations > at_start, "allocations are counted");
    std::atomic<int> wrong{0};
    const auto work = [&](Floats& got) {
      for (size_t r = 0; r < 22; ++r) {
        engine.infer_batch(rows.data(), 22, got.data(), nullptr);
        engine.infer(&rows[r * 9], &got[r]);
        engine.infer(bad.data(), got.data());
        if (!matches(got, wanted, 22)) ++wrong;
      }
    };
    std::vector<Floats> results(8, Floats(22));
    const size_t before = allocations;
    work(results[0]);
    const size_t after = allocations;
    expect(after == before, kernel + ": inference allocates nothing");
    std::vector<std::thread> threads;
    threads.reserve(results.size());
    for (Floats& got : results) threads.emplace_back(work, std::ref(got));
    for (std::thread& thread : threads) thread.join();
    expect(wrong == 0, kernel + ": threads share an engine");
  }
}

void test_a_shared_batch_allocates_nothing() {
  Random random{11};
  const Engine engine(make_network({9, 300, 300, 1}, random), make_guard(9), nullptr, 2);
  const Floats rows = random.floats(900, 1);
  Floats got(100);
  const size_t before = allocations;
  const ouro_status status = engine.infer_batch(rows.data(), 100, got.data(), nullptr);
  const size_t after = allocations;
  expect(engine.shares(100) && status == OURO_OK && after == before, "a shared batch");
}

ouro_status construct(const Network& network, const Guard& guard, const char* kernel) {
  try {
    const Engine engine(network, guard, kernel);
    return OURO_OK;
  } catch (const ouro::Error& error) {
    return error.status();
  }
}

void test_construction() {
  Random random{10};
  Network network = make_network({2, 5, 1}, random);
  Guard guard = make_guard(2);
  const std::vector<std::string> kernels = ouro::available_kernels();
  expect(kernels.front() == "scalar", "scalar is always there");
#ifdef __aarch64__
  expect(kernels.back() == "neon", "every 64-bit Arm CPU has NEON");
#endif
  expect(kernels.back() == Engine(network, guard, nullptr).kernel_name(), "fastest by default");
  for (const char* name : {"scalar", "neon", "avx2", "avx512"}) {
    const bool available = std::count(kernels.begin(), kernels.end(), name) == 1;
    expect(construct(network, guard, name) == (available ? OURO_OK : OURO_ERROR_UNSUPPORTED), name);
  }
  expect(construct(network, guard, "avx3") == OURO_ERROR_ARGUMENT, "an unknown kernel");
  expect(construct(network, make_guard(3), nullptr) == OURO_ERROR_ARGUMENT, "a guard too long");
  expect(construct(network, make_guard(2, -1), nullptr) == OURO_ERROR_ARGUMENT, "an empty range");
  expect(
      construct(make_network({2, ouro::kMaxWidth + 1}, random), guard, nullptr) == OURO_ERROR_LIMIT,
      "a layer too wide");
  network.nodes[1].inputs = 4;
  expect(construct(network, guard, nullptr) == OURO_ERROR_FORMAT, "layers that do not fit");
}

}  // namespace

// Not inlined, or GCC sees free() applied to the result of `new` and warns.
[[gnu::noinline]] void* operator new(size_t size) {
  ++allocations;
  if (void* memory = std::malloc(std::max<size_t>(size, 1))) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, size_t) noexcept { std::free(memory); }

int main() {
  test_shapes();
  test_binary();
  test_signature();
  test_signed_zeros();
  test_overflow();
  test_one_sum();
  test_subnormals();
  for (const size_t inputs : Shape{1, 9, 16, 37}) {
    test_guard(inputs, false);
    test_guard(inputs, true);
  }
  test_clamp();
  test_reads_stay_inside();
  test_threads_and_allocation();
  test_a_shared_batch_allocates_nothing();
  test_construction();
  for (const std::string& kernel : ouro::available_kernels()) std::printf("%s ", kernel.c_str());
  std::printf("kernels: %d failures\n", failures);
  return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
