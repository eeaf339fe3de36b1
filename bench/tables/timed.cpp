// One row at a time, through our C API and through LightGBM's fastest call for that.
//
//   tables MODEL.ouro ROWS.f32 lib_lightgbm.so TREES.txt
#include <dlfcn.h>

#include <cstdint>
#include <cstdio>
#include <exception>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <string>
#include <vector>

#include "common/timing.h"
#include "ouroboros.hpp"

namespace {

// The arguments' types are those of LightGBM's c_api.h.
template <class... Arguments>
auto function_in(void* library, const char* name) {
  void* found = library != nullptr ? dlsym(library, name) : nullptr;
  if (found == nullptr) throw std::runtime_error(std::string("cannot find ") + name);
  return [=](Arguments... arguments) {
    if (reinterpret_cast<int (*)(Arguments...)>(found)(arguments...) != 0) {
      throw std::runtime_error(std::string(name) + " failed");
    }
  };
}

void run(char** paths) {
  const auto model = ouroboros::Model::load(paths[0]);
  const std::size_t inputs = model.input_count();
  std::vector<float> rows(std::filesystem::file_size(paths[1]) / sizeof(float));
  std::ifstream(paths[1], std::ios::binary)
      .read(reinterpret_cast<char*>(rows.data()),
            static_cast<std::streamsize>(rows.size() * sizeof(float)));

  void *library = dlopen(paths[2], RTLD_NOW), *trees = nullptr, *prepared = nullptr;
  int count = 0;
  function_in<const char*, int*, void**>(library, "LGBM_BoosterCreateFromModelfile")(
      paths[3], &count, &trees);
  // Normal predictions, by all trees, of float32.
  function_in<void*, int, int, int, int, std::int32_t, const char*, void**>(
      library, "LGBM_BoosterPredictForMatSingleRowFastInit")(
      trees, 0, 0, -1, 0, static_cast<std::int32_t>(inputs), "num_threads=1", &prepared);
  const auto predict = function_in<void*, const void*, std::int64_t*, double*>(
      library, "LGBM_BoosterPredictForMatSingleRowFast");

  std::vector<timing::Measure> measures;
  measures.push_back(timing::chained("ours chained", rows.size() / inputs, [&](std::size_t row) {
    float output = 0;
    if (model.infer(&rows[row * inputs], &output) != OURO_OK)
      throw std::runtime_error("a row was refused");
    return output;
  }));
  measures.push_back(
      timing::chained("LightGBM chained", rows.size() / inputs, [&](std::size_t row) {
        std::int64_t outputs = 0;
        double output = 0;
        predict(prepared, &rows[row * inputs], &outputs, &output);
        return output;
      }));
  timing::take_turns(measures, 2.0);
  timing::print_json(measures);
}

}  // namespace

int main(int count, char** words) {
  try {
    if (count != 5) throw std::runtime_error("usage: tables MODEL ROWS LIBRARY TREES");
    run(words + 1);
    return 0;
  } catch (const std::exception& error) {
    static_cast<void>(std::fprintf(stderr, "%s\n", error.what()));
    return 1;
  }
}
