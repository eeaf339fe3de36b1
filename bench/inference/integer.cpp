// Times an integer model, by the runtime and as exported C, beside a float32 model of its shape.
// The output is that of timing.h.
//
//   integer INT.ouro EXPORTED.so ROWS.i64 FLOAT.ouro ROWS.f32
#include <dlfcn.h>

#include <cstdio>
#include <exception>

#include "common/timing.h"
#include "common/workload.h"

namespace {

using std::int64_t;
using std::size_t;

constexpr size_t kRows = 4096;

// Both models have one output, and the exported one is called `exported`.
void run(char** files) {
  const ouroboros::Model whole = workload::load(files[0], nullptr);
  const ouroboros::Model floats = workload::load(files[3], nullptr);
  const size_t inputs = whole.input_count();
  const auto whole_rows = workload::read_rows<int64_t>(files[2], kRows, inputs);
  const auto float_rows = workload::read_rows<float>(files[4], kRows, inputs);
  void* library = dlopen(files[1], RTLD_NOW);
  if (library == nullptr) throw std::runtime_error(dlerror());
  const auto exported =
      reinterpret_cast<int (*)(const int64_t*, int64_t*)>(dlsym(library, "exported_infer"));

  const auto by_runtime = [&](size_t row) {
    int64_t output = 0;
    workload::require(ouro_infer_int(whole.get(), &whole_rows[row * inputs], 1, &output, nullptr));
    return output;
  };
  const auto by_export = [&](size_t row) {
    int64_t output = 0;
    workload::require(static_cast<ouro_status>(exported(&whole_rows[row * inputs], &output)));
    return output;
  };
  for (size_t row = 0; row < kRows; ++row) {
    if (by_runtime(row) != by_export(row)) throw std::runtime_error("the two forms disagree");
  }
  std::vector<timing::Measure> measures;
  timing::add_row_measures(measures, "exported", kRows, by_export);
  timing::add_row_measures(measures, "runtime", kRows, by_runtime);
  timing::add_row_measures(measures, "float32", kRows, [&](size_t row) {
    float output = 0;
    workload::require(floats.infer(&float_rows[row * inputs], &output));
    return output;
  });
  timing::take_turns(measures, 2);
  timing::print_json(measures);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 6) {
    std::fprintf(stderr, "usage: integer INT.ouro EXPORTED.so ROWS.i64 FLOAT.ouro ROWS.f32\n");
    return 2;
  }
  try {
    run(argv + 1);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "integer: %s\n", error.what());
    return 1;
  }
}
