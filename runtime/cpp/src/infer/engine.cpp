#include "infer/engine.h"

#include <algorithm>
#include <cmath>

#include "error.h"
#include "infer/pack.h"
#include "infer/plan.h"
#include "infer/pool.h"
#include "infer/share_rows.h"

namespace ouro {
namespace {

constexpr std::size_t kPartMultiplyAdds = 300'000;  // Some 3 microseconds, as Sharing asks.

// Finishing a sum costs about two more multiply-adds in each lane of a wide layer, and four in a
// narrow one.
Sharing sharing_of(const Plan& plan) {
  std::size_t row = 0;
  for (const PackedLayer* layer = plan.layers; layer != plan.layers_end; ++layer) {
    row += layer->method == Method::kNarrow
               ? (layer->stride + 4 * kLanes) * layer->outputs
               : (layer->inputs + 2) * std::max(layer->outputs, kLanes);
  }
  return {kPartMultiplyAdds / std::max<std::size_t>(row, 1), kWholeTiles};
}

struct Candidate {
  const char* name;
  const Kernel* kernel;  // Null if this CPU cannot run it.
};

// Slowest first. __builtin_cpu_supports also checks that the OS saves the wide registers.
std::vector<Candidate> candidates() {
  const Kernel* neon = nullptr;
  const Kernel* avx2 = nullptr;
  const Kernel* avx512 = nullptr;
#ifdef __aarch64__
  neon = &kNeonKernel;
#endif
#ifdef OURO_X86_KERNELS
  __builtin_cpu_init();  // A host may load a model from a static constructor.
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) avx2 = &kAvx2Kernel;
  if (avx2 != nullptr && __builtin_cpu_supports("avx512f")) avx512 = &kAvx512Kernel;
#endif
  return {{"scalar", &kScalarKernel}, {"neon", neon}, {"avx2", avx2}, {"avx512", avx512}};
}

const Kernel* choose_kernel(const char* wanted) {
  const std::vector<std::string> available = available_kernels();
  const std::string name = wanted != nullptr ? wanted : available.back();
  ouro_status status = OURO_ERROR_ARGUMENT;
  for (const Candidate& candidate : candidates()) {
    if (name != candidate.name) continue;
    if (candidate.kernel != nullptr) return candidate.kernel;
    status = OURO_ERROR_UNSUPPORTED;
  }
  std::string message =
      status == OURO_ERROR_ARGUMENT ? "there is no kernel named" : "this CPU cannot run the kernel";
  message += " \"" + name + "\"; choose one of:";
  for (const std::string& other : available) message += " " + other;
  throw Error(status, message);
}

// The slow path: says why a kernel refused a row.
[[gnu::cold, gnu::noinline]] ouro_status explain_refusal(const Plan& plan, const float* row) {
  ouro_status status = OURO_ERROR_DOMAIN;
  for (std::size_t i = 0; i < plan.inputs; ++i) {
    if (std::isnan(row[i])) return OURO_ERROR_NAN;
    const unsigned integer = plan.input_groups[i / kLanes].integer;
    if ((integer >> i % kLanes & 1U) != 0 && std::trunc(row[i]) != row[i]) {
      status = OURO_ERROR_FRACTION;
    }
  }
  return status;
}

}  // namespace

std::vector<std::string> available_kernels() {
  std::vector<std::string> names;
  for (const Candidate& candidate : candidates()) {
    if (candidate.kernel != nullptr) names.emplace_back(candidate.name);
  }
  return names;
}

Engine::Engine(const Network& network, const Guard& guard, const char* kernel, std::size_t threads)
    : kernel_(choose_kernel(kernel)),
      plan_(pack(network, guard)),
      pool_(std::make_shared<Pool>(threads)),
      sharing_(sharing_of(*plan_)) {}

ouro_status Engine::infer(const float* in, float* out) const noexcept {
  return kernel_->row(*plan_, in, out) ? OURO_OK : explain_refusal(*plan_, in);
}

ouro_status Engine::infer_batch(const float* in, std::size_t rows, float* out,
                                std::size_t* answered) const noexcept {
  const Plan& plan = *plan_;
  const auto admit = [&](std::size_t first, std::size_t count) {
    return kernel_->admit(plan, in + first * plan.inputs, count);
  };
  const auto answer = [&](std::size_t first, std::size_t count) {
    return kernel_->batch(plan, in + first * plan.inputs, count, out + first * plan.outputs);
  };
  const std::size_t done = share_rows(*pool_, rows, sharing_, admit, answer);
  if (answered != nullptr) *answered = done;
  return done == rows ? OURO_OK : explain_refusal(plan, in + done * plan.inputs);
}

bool Engine::shares(std::size_t rows) const noexcept {
  return sharing_.is_worthwhile(*pool_, rows);
}

const char* Engine::kernel_name() const noexcept { return kernel_->name; }

}  // namespace ouro
