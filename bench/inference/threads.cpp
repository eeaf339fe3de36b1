// Times batches on one thread and on several, in turns. The output is that of timing.h.
//
//   threads MODEL.ouro ROWS.f32 THREADS BATCH...
#include <cstdint>
#include <cstdio>
#include <exception>
#include <stdexcept>
#include <string>
#include <vector>

#include "common/timing.h"
#include "common/workload.h"

namespace {

using std::size_t;
using Floats = std::vector<float>;

constexpr size_t kRows = 65'536;  // Each round answers them all, in batches that follow at once.
constexpr double kSeconds = 3;

void run(const char* bundle, const char* rows_file, std::uint32_t threads,
         const std::vector<std::string>& batches) {
  const ouroboros::Model alone = workload::load(bundle, nullptr);
  const ouroboros::Model shared = workload::load(bundle, nullptr, threads);
  const size_t inputs = alone.input_count(), outputs = alone.output_count();
  const Floats rows = workload::read_rows<float>(rows_file, kRows, inputs);
  Floats from_alone(kRows * outputs), from_shared(from_alone);

  std::vector<timing::Measure> measures;
  const auto add = [&](const std::string& name, const ouroboros::Model& model, size_t batch,
                       Floats& answers) {
    measures.push_back(timing::pieces(name, 1, kRows, [&, batch](size_t) {
      for (size_t row = 0; row < kRows; row += batch) {
        workload::require(model.infer_batch(&rows[row * inputs], batch, &answers[row * outputs]));
      }
    }));
  };
  for (const std::string& text : batches) {
    const size_t batch = std::stoul(text);
    if (batch == 0 || kRows % batch != 0) throw std::runtime_error("a batch must divide 65536");
    add("alone " + text, alone, batch, from_alone);
    add("shared " + text, shared, batch, from_shared);
  }
  timing::take_turns(measures, kSeconds);
  if (from_alone != from_shared) throw std::runtime_error("threads changed the answers");
  timing::print_json(measures);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 5) {
    std::fprintf(stderr, "usage: threads MODEL.ouro ROWS.f32 THREADS BATCH...\n");
    return 2;
  }
  try {
    run(argv[1], argv[2], static_cast<std::uint32_t>(std::stoul(argv[3])), {argv + 4, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "threads: %s\n", error.what());
    return 1;
  }
}
