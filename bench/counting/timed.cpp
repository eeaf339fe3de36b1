// A model with and without its counts, in turns. It clamps, which is the case that costs most.
//
//   counting MODEL.ouro ROWS.f32 THREADS
//
// With two threads, the second infers without a pause, on the same model as the one that is timed.
#include <atomic>
#include <cstdio>
#include <exception>
#include <string>
#include <thread>
#include <vector>

#include "common/timing.h"
#include "common/workload.h"

namespace {

constexpr std::size_t kRows = 4096, kBatch = 256;

void run(char** words) {
  ouroboros::Options options;
  options.clamp = 1;
  // Several copies of each, since where its weights lie in memory moves a model's time too.
  std::vector<ouroboros::Model> models;
  for (std::uint64_t k = 0; k < 8; ++k) {
    options.no_counts = k % 2;
    models.push_back(ouroboros::Model::load(words[0], options));
  }
  const std::size_t inputs = models[0].input_count();
  const auto rows = workload::read_rows<float>(words[1], kRows, inputs);
  std::vector<float> outputs(kBatch);
  alignas(128) std::atomic<const ouroboros::Model*> timed{models.data()};

  std::vector<timing::Measure> measures;
  for (std::size_t k = 0; k < models.size(); ++k) {
    const std::string name = (k % 2 == 0 ? "counted " : "uncounted ") + std::to_string(k);
    const ouroboros::Model* model = &models[k];
    measures.push_back(
        timing::pieces(name + " rows", kRows / kBatch, kBatch, [&, model](std::size_t piece) {
          timed.store(model, std::memory_order_relaxed);
          for (std::size_t row = piece * kBatch; row < (piece + 1) * kBatch; ++row) {
            workload::require(model->infer(&rows[row * inputs], outputs.data()));
          }
        }));
    measures.push_back(
        timing::pieces(name + " batch", kRows / kBatch, kBatch, [&, model](std::size_t piece) {
          workload::require(
              model->infer_batch(&rows[piece * kBatch * inputs], kBatch, outputs.data()));
        }));
  }
  std::thread other([&] {
    float output = 0;
    for (std::size_t row = 0; words[2][0] == '2'; ++row) {
      const ouroboros::Model* model = timed.load(std::memory_order_relaxed);
      if (model == nullptr || model->infer(&rows[row % kRows * inputs], &output) != OURO_OK) break;
    }
  });
  timing::take_turns(measures, 1.5);
  timed = nullptr;
  other.join();
  timing::print_json(measures);
}

}  // namespace

int main(int count, char** words) try {
  if (count != 4) return 2;
  run(words + 1);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
