#include "samples.h"

#include <cmath>
#include <cstdio>
#include <string>
#include <vector>

#include "bundle/json.h"
#include "check/rounding.h"
#include "error.h"

namespace ouro {
namespace {

std::string spelled(double value) {
  char text[32];
  static_cast<void>(std::snprintf(text, sizeof text, "%.7g", value));
  return text;
}

}  // namespace

void confirm_samples(const ouro_model& model, const Samples& samples, Work& work) {
  const std::vector<std::string>& outputs = model.bundle.specs.outputs;
  const std::size_t rows = samples.answers.size() / outputs.size();
  for (const Layer& layer : model.bundle.network.nodes) {
    work.spend(std::uint64_t{rows} * layer.inputs * layer.outputs);
  }
  std::vector<float> answers(samples.answers.size());
  std::size_t answered = 0;
  if (const ouro_status status =
          model.infer_uncounted(samples.inputs.data(), rows, answers.data(), &answered)) {
    throw Error(is_refusal(status) ? OURO_ERROR_ARGUMENT : status,
                "sample row " + std::to_string(answered + 1) +
                    " of the required spec: " + ouro_status_message(status));
  }
  std::size_t misses = 0;
  std::string first;
  for (std::size_t row = 0; row < rows; ++row) {
    for (std::size_t j = 0, at = row * outputs.size(); j < outputs.size(); ++j, ++at) {
      // An answer is written with the fewest digits that give its float32.
      const double expected = to_float32(samples.answers[at]);
      if (std::abs(answers[at] - expected) <= samples.tolerances[j]) continue;
      if (++misses == 1) {
        first = "on row " + std::to_string(row + 1) + ", " + quoted(outputs[j]) + " is " +
                spelled(answers[at]) + ", and not within " + spelled(samples.tolerances[j]) +
                " of " + spelled(expected);
      }
      break;
    }
  }
  if (misses <= samples.misses) return;
  throw Error(OURO_ERROR_REQUIREMENT, "the model misses " + std::to_string(misses) + " of the " +
                                          std::to_string(rows) +
                                          " required samples, and may miss " +
                                          std::to_string(samples.misses) + ": " + first);
}

}  // namespace ouro
