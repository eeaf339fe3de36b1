// Times one row of a float32 model by the runtime, and by libraries that each define
// `exported_infer`. The output is that of timing.h, where a library has its place in the list.
//
//   exported MODEL.ouro ROWS.f32 [same|near LIBRARY.so]...
//
// `same` requires the runtime's bits of a library, and `near` only its values.
#include <dlfcn.h>

#include <cmath>
#include <cstdio>
#include <exception>

#include "common/timing.h"
#include "common/workload.h"

namespace {

using std::size_t;
using Floats = std::vector<float>;
using Infer = int (*)(const float*, float*);

constexpr size_t kRows = 4096;  // Too many for a branch predictor to learn which neurons are off.
constexpr size_t kPiece = 256;

// Adds "NAME chained", and "NAME loop", in which the CPU may overlap one row with the next.
template <class Call>
void add(std::vector<timing::Measure>& measures, const std::string& name, Call call) {
  measures.push_back(timing::chained(name + " chained", kRows, call));
  measures.push_back(timing::pieces(name + " loop", kRows / kPiece, kPiece, [call](size_t piece) {
    for (size_t row = piece * kPiece; row < (piece + 1) * kPiece; ++row) call(row);
  }));
}

Infer function_of(const char* path) {
  void* library = dlopen(path, RTLD_NOW);
  void* function = library == nullptr ? nullptr : dlsym(library, "exported_infer");
  if (function == nullptr) throw std::runtime_error(dlerror());
  return reinterpret_cast<Infer>(function);
}

bool agree(const Floats& ours, const Floats& theirs, bool exactly) {
  if (exactly) return std::memcmp(ours.data(), theirs.data(), ours.size() * sizeof(float)) == 0;
  return std::equal(ours.begin(), ours.end(), theirs.begin(),
                    [](float a, float b) { return std::abs(a - b) <= 1e-4F * (1 + std::abs(a)); });
}

void run(const std::vector<std::string>& words) {
  const ouroboros::Model model = workload::load(words[0].c_str(), nullptr);
  const size_t inputs = model.input_count(), outputs = model.output_count();
  const Floats rows = workload::read_rows<float>(words[1].c_str(), kRows, inputs);
  Floats expected(kRows * outputs), answers(expected);
  workload::require(model.infer_batch(rows.data(), kRows, expected.data()));

  const auto by = [&](auto infer) {
    return [=, in = rows.data(), out = answers.data()](size_t row) {
      workload::require(static_cast<ouro_status>(infer(in + row * inputs, out + row * outputs)));
      return out[row * outputs];
    };
  };
  std::vector<timing::Measure> measures;
  add(measures, "runtime", by([&](const float* in, float* out) { return model.infer(in, out); }));
  for (size_t k = 2; k < words.size(); k += 2) {
    const auto call = by(function_of(words[k + 1].c_str()));
    std::fill(answers.begin(), answers.end(), NAN);
    for (size_t row = 0; row < kRows; ++row) call(row);
    if (!agree(expected, answers, words[k] == "same")) {
      throw std::runtime_error(words[k + 1] + " disagrees with the runtime");
    }
    add(measures, std::to_string(k / 2 - 1), call);
  }
  timing::take_turns(measures, 2);
  timing::print_json(measures);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3 || argc % 2 == 0) {
    std::fprintf(stderr, "usage: exported MODEL.ouro ROWS.f32 [same|near LIBRARY.so]...\n");
    return 2;
  }
  try {
    run({argv + 1, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "exported: %s\n", error.what());
    return 1;
  }
}
