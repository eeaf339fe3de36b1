// Opens a back end beside the native engine, and holds the one against the other.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "../infer_reference.h"
#include "backend/backend.h"
#include "backend/probes.h"
#include "error.h"

namespace harness {

using infer_reference::expect;
using infer_reference::Floats;
using infer_reference::kInfinity;
using infer_reference::kNan;
using infer_reference::kUntouched;
using infer_reference::make_guard;
using infer_reference::matches;
using infer_reference::Random;
using infer_reference::Shape;
using std::size_t;

struct Answers {
  ouro_status status;
  size_t answered;
  Floats outputs;  // With spare room at the end.
};

struct Model {
  ouro::Network network;
  ouro::Guard guard;
  std::shared_ptr<const ouro::BoxUnion> boxes;
  ouro::Engine native;
  std::unique_ptr<const ouro::Backend> backend;

  Model(ouro::Network given, ouro::Guard domain, const ouro_options& options,
        std::shared_ptr<const ouro::BoxUnion> only_in = nullptr)
      : network(std::move(given)),
        guard(std::move(domain)),
        boxes(std::move(only_in)),
        native(network, guard, nullptr),
        backend(ouro::open_backend({network, guard, native, boxes}, options)) {}

  size_t count(const Floats& rows) const { return rows.size() / network.inputs(); }
  Answers blank(const Floats& rows) const {
    return {OURO_OK, 0, Floats(count(rows) * network.outputs() + 8, kUntouched)};
  }

  Answers on_host(const Floats& rows) const {
    Answers got = blank(rows);
    got.status = backend->infer_batch(rows.data(), count(rows), got.outputs.data(), &got.answered);
    return got;
  }

  Answers natively(const Floats& rows) const {
    Answers got = blank(rows);
    for (; got.answered < count(rows); ++got.answered) {
      const float* in = &rows[got.answered * network.inputs()];
      float* out = &got.outputs[got.answered * network.outputs()];
      got.status = boxes ? boxes->infer(native, in, out) : native.infer(in, out);
      if (got.status != OURO_OK) break;
    }
    return got;
  }
};

using Run = std::function<Answers(const Model&, const Floats&)>;

inline bool same(const Answers& a, const Answers& b) {
  return a.status == b.status && a.answered == b.answered &&
         matches(a.outputs, b.outputs, b.outputs.size());
}

// The activations take turns, starting from number `first`. The last layer has one too.
inline ouro::Network mixed_network(const Shape& shape, size_t first = 1) {
  Random random{shape[0] + first};
  ouro::Network network = infer_reference::make_network(shape, random);
  for (ouro::Layer& layer : network.nodes) {
    layer.activation = static_cast<ouro::Activation>(first++ % 4);
    const bool clips = layer.activation == ouro::Activation::kClip;
    layer.parameters = {clips ? -0.4F : 0.3F, 0.7F};
  }
  return network;
}

// Expects a failure with `status` and a message that has `words`.
template <class Open>
void expect_refusal(ouro_status status, const std::string& words, Open open) {
  try {
    open();
    expect(false, "a refusal with: " + words);
  } catch (const ouro::Error& fault) {
    const std::string message = fault.what();
    expect(fault.status() == status && message.find(words) != std::string::npos,
           "a refusal with: " + words + "; not: " + message);
  }
}

// Its outputs are its three inputs less their centres, twice over, in any order of operations.
inline ouro::Network echo() {
  ouro::Layer layer{3, 6, Floats(18), Floats(6)};
  for (size_t j = 0; j < 6; ++j) layer.weight[3 * j + j % 3] = 1;
  return {{0.25F, 3, -1}, {layer}};
}

// Two boxes, whose hull is the guard of expect_native_guard.
inline std::shared_ptr<const ouro::BoxUnion> two_boxes(bool clamp) {
  const ouro::SpecSet set = ouro::read_specs(
      R"({"inputs":[{"name":"a","range":[-1,1],"integer":false},)"
      R"({"name":"n","range":[0,9],"integer":true},{"name":"b","range":[0,2],"integer":false}],)"
      R"("outputs":["y"],"specs":[{"name":"","kind":"reachability",)"
      R"("when":[{"a":[-1,-0.5]},{"a":[0.5,1],"n":[0,4]}],)"
      R"("then":[[{"terms":{"y":1},"op":"<=","bound":1}]],"class_in":[]}],"only_in_boxes":true})",
      "the spec", OURO_ERROR_ARGUMENT);
  ouro::Work work(1'000'000);
  return std::make_shared<ouro::BoxUnion>(set, clamp, work);
}

// Every odd value in every input, alone and beside a second fault, with and without clamping and a
// union of boxes. The bad row is the first, one in the middle, or the last of `rows`.
inline void expect_native_guard(const ouro_options& options, const Run& run, size_t rows) {
  const Floats odd = {kNan, kInfinity, -kInfinity, 0.5F,    -0.0F, 1,    std::nextafter(1.0F, 2.0F),
                      -1,   9,         10,         -1e-45F, 9.5F,  1e30F};
  for (const unsigned kind : {0U, 1U, 2U, 3U}) {
    const bool clamp = (kind & 1U) != 0;
    const Model model(echo(), {{-1, -0.5F, 0}, {1, 9.5F, 2}, {false, true, false}, clamp}, options,
                      kind >= 2 ? two_boxes(clamp) : nullptr);
    Floats good = ouro::rows_within(model.guard, rows);
    for (size_t r = 0; r < rows; ++r) good[3 * r] = -0.5F - std::abs(good[3 * r]) / 2;
    size_t turn = 0, refused = 0;
    for (const float value : odd) {
      for (size_t i = 0; i < 3; ++i) {
        Floats batch = good;
        const size_t bad = Shape{0, rows / 2, rows - 1, rows - 2, 1}[++turn % 5];
        batch[3 * bad + i] = value;
        if (turn % 2 == 0) batch[3 * bad + (i + 1) % 3] = odd[turn / 2 % odd.size()];
        if (turn % 7 == 0) batch[3 * (rows - 1)] = kNan;
        const Answers wanted = model.natively(batch);
        refused += wanted.status != OURO_OK;
        expect(same(run(model, batch), wanted),
               "guard " + std::to_string(kind) + ", case " + std::to_string(turn));
      }
    }
    expect(refused > 0 && refused < turn, "the cases have both ends");
  }
}

inline void expect_safe_in_threads(const ouro_options& options, const Run& run) {
  const Model model(echo(), make_guard(3, 8), options);
  std::atomic<int> wrong{0};
  std::vector<std::thread> threads;
  for (size_t t = 0; t < 4; ++t) {
    threads.emplace_back([&, t] {
      Random random{t};
      for (int k = 0; k < 25; ++k) {
        const Floats rows = random.floats(3 * (1 + random.below(40)), 8.05F);
        wrong += !same(run(model, rows), model.natively(rows));
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  expect(wrong == 0, "threads share a model");
}

inline int verdict() {
  std::printf("%d failures\n", infer_reference::failures);
  return infer_reference::failures == 0 ? 0 : 1;
}

}  // namespace harness
