// Times a binary model, by the runtime and as exported C, beside two float32 models of its shape.
// The output is that of timing.h.
//
//   binary BINARY.ouro EXPORTED.so DENSE.ouro RELU.ouro ROWS.f32
#include <dlfcn.h>

#include <cstdio>
#include <exception>

#include "common/timing.h"
#include "common/workload.h"

namespace {

using std::size_t;

constexpr size_t kRows = 512;

void run(char** files) {
  const ouroboros::Model binary = workload::load(files[0], nullptr);
  const ouroboros::Model dense = workload::load(files[2], nullptr);
  const ouroboros::Model relu = workload::load(files[3], nullptr);
  const size_t inputs = binary.input_count();
  const auto rows = workload::read_rows<float>(files[4], kRows, inputs);
  std::vector<float> outputs(kRows * binary.output_count());
  void* library = dlopen(files[1], RTLD_NOW);
  if (library == nullptr) throw std::runtime_error(dlerror());
  const auto exported =
      reinterpret_cast<int (*)(const float*, float*)>(dlsym(library, "exported_infer"));

  std::vector<timing::Measure> measures;
  const auto add = [&](const std::string& name, const ouroboros::Model* model) {
    measures.push_back(timing::chained(name + " row", kRows, [&, model](size_t row) {
      workload::require(model->infer(&rows[row * inputs], outputs.data()));
      return outputs[0];
    }));
    measures.push_back(timing::pieces(name + " batch", 1, kRows, [&, model](size_t) {
      workload::require(
          ouro_infer_batch(model->get(), rows.data(), kRows, outputs.data(), nullptr));
    }));
  };
  add("binary", &binary);
  add("dense", &dense);
  add("relu", &relu);
  measures.push_back(timing::chained("exported row", kRows, [&](size_t row) {
    workload::require(static_cast<ouro_status>(exported(&rows[row * inputs], outputs.data())));
    return outputs[0];
  }));
  timing::take_turns(measures, 2);
  timing::print_json(measures);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 6) {
    std::fprintf(stderr, "usage: binary BINARY.ouro EXPORTED.so DENSE.ouro RELU.ouro ROWS.f32\n");
    return 2;
  }
  try {
    run(argv + 1);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "binary: %s\n", error.what());
    return 1;
  }
}
