// Times one kernel, guard included, on one thread. It takes turns with the core's peak and, if the
// build found it, with ONNX Runtime. The output is that of timing.h.
//
//   inference MODEL.ouro MODEL.onnx ROWS.f32 KERNEL
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <exception>
#include <stdexcept>
#include <string>
#include <vector>

#include "common/timing.h"
#include "common/workload.h"
#include "fma_peak.h"

#ifndef OURO_WITHOUT_ONNXRUNTIME
#include "onnxruntime_peer.h"
#endif

namespace {

using std::size_t;
using Floats = std::vector<float>;
using Measures = std::vector<timing::Measure>;

constexpr size_t kRows = 4096;  // Too many for a branch predictor to learn which neurons are off.
constexpr size_t kBatch = 1024;
constexpr double kSeconds = 2;

class Ours {
 public:
  Ours(const ouroboros::Model& model, const Floats& rows)
      : model_(model), rows_(rows), singly_(kRows * outputs_), batched_(singly_) {}

  void add_to(Measures& measures) {
    timing::add_row_measures(measures, "ours", kRows, [this](size_t row) {
      workload::require(model_.infer(&rows_[row * inputs_], &singly_[row * outputs_]));
      return singly_[row * outputs_];
    });
    measures.push_back(timing::pieces("ours batch", kRows / kBatch, kBatch, [this](size_t batch) {
      const size_t row = batch * kBatch;
      workload::require(
          model_.infer_batch(&rows_[row * inputs_], kBatch, &batched_[row * outputs_]));
    }));
  }

  const Floats& answers() const {
    if (singly_ != batched_) throw std::runtime_error("single rows and batches disagree");
    return batched_;
  }

 private:
  const ouroboros::Model& model_;
  const Floats& rows_;
  size_t inputs_ = model_.input_count(), outputs_ = model_.output_count();
  Floats singly_, batched_;
};

#ifndef OURO_WITHOUT_ONNXRUNTIME
// A single row is copied into a tensor that stays in place, which is cheaper than making one. Each
// batch has its own tensors, so nothing is copied.
class Theirs {
 public:
  Theirs(const char* path, Floats& rows, size_t inputs, size_t outputs)
      : session_(path),
        rows_(rows),
        in_(inputs),
        out_(outputs),
        singly_(kRows * outputs),
        batched_(singly_),
        single_(session_, in_.data(), inputs, out_.data(), outputs, 1) {
    for (size_t row = 0; row < kRows; row += kBatch) {
      batches_.emplace_back(session_, &rows[row * inputs], inputs, &batched_[row * outputs],
                            outputs, kBatch);
    }
  }

  void add_to(Measures& measures) {
    for (const bool bound : {false, true}) {
      const std::string name = bound ? "onnxruntime-bound" : "onnxruntime-named";
      timing::add_row_measures(measures, name, kRows, [this, bound](size_t row) {
        std::copy_n(&rows_[row * in_.size()], in_.size(), in_.data());
        single_.run(bound);
        std::copy_n(out_.data(), out_.size(), &singly_[row * out_.size()]);
        return out_[0];
      });
      measures.push_back(
          timing::pieces(name + " batch", batches_.size(), kBatch,
                         [this, bound](size_t batch) { batches_[batch].run(bound); }));
    }
  }

  void require_agreement(const Floats& ours) const {
    float largest = 0;
    for (const float value : ours) largest = std::max(largest, std::abs(value));
    for (size_t i = 0; i < ours.size(); ++i) {
      for (const float theirs : {singly_[i], batched_[i]}) {
        if (std::abs(ours[i] - theirs) <= 1e-4F * largest) continue;
        throw std::runtime_error("the models disagree: " + std::to_string(ours[i]) + " against " +
                                 std::to_string(theirs) + " from ONNX Runtime");
      }
    }
  }

 private:
  peer::Session session_;
  const Floats& rows_;
  Floats in_, out_, singly_, batched_;
  peer::Call single_;
  std::vector<peer::Call> batches_;
};
#endif

void run(const char* bundle, [[maybe_unused]] const char* onnx, const char* rows_file,
         const char* kernel) {
  const ouroboros::Model model = workload::load(bundle, kernel);
  Floats rows = workload::read_rows<float>(rows_file, kRows, model.input_count());
  Measures measures{timing::clock_alone()};
  Ours ours(model, rows);
  ours.add_to(measures);
  if (const fma_peak::Loop peak = fma_peak::loop_for(kernel); peak.run != nullptr) {
    measures.push_back(
        timing::pieces("peak", 8, peak.multiply_adds, [peak](size_t) { peak.run(); }));
  }
#ifndef OURO_WITHOUT_ONNXRUNTIME
  Theirs theirs(onnx, rows, model.input_count(), model.output_count());
  theirs.add_to(measures);
#endif

  timing::take_turns(measures, kSeconds);

  [[maybe_unused]] const Floats& answers = ours.answers();
#ifndef OURO_WITHOUT_ONNXRUNTIME
  theirs.require_agreement(answers);
#endif
  timing::print_json(measures);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 5) {
    std::fprintf(stderr, "usage: inference MODEL.ouro MODEL.onnx ROWS.f32 KERNEL\n");
    return 2;
  }
  try {
    run(argv[1], argv[2], argv[3], argv[4]);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "inference: %s\n", error.what());
    return 1;
  }
}
