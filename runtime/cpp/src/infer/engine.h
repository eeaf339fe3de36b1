// Runs a network in float32, behind a guard on its inputs.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "infer/share_rows.h"
#include "network.h"
#include "ouroboros.h"

namespace ouro {

class Counters;

constexpr std::size_t kWholeTiles = 12;  // A multiple of the rows in every kernel's tallest tile.

// The inputs that an engine answers for. Each vector has one entry per input.
struct Guard {
  std::vector<float> low, high;  // Inclusive. They may be infinite.
  std::vector<bool> integer;
  bool clamp = false;  // Move an input outside its range to the nearest end, and do not fail.
  const Counters* counters = nullptr;  // For the rows that an engine clamps.
};

// The kernels that this CPU can run, slowest first.
std::vector<std::string> available_kernels();

struct Kernel;
struct Plan;

// Every kernel, for one row or a batch, returns the same bits: docs/internals/inference.md gives
// the order of operations. An engine keeps its own copy of the weights and never changes, so
// threads may share it. Inference allocates nothing, and takes no lock except to hand a large batch
// to its workers.
class Engine {
 public:
  // A null `kernel` picks the fastest. Throws Error: as `confirm_well_formed`, and
  // OURO_ERROR_ARGUMENT for an unknown kernel, OURO_ERROR_UNSUPPORTED for a kernel that this CPU
  // lacks. `threads` is as for Pool, which may throw too.
  Engine(const Network& network, const Guard& guard, const char* kernel, std::size_t threads = 1);

  // As ouro_infer and ouro_infer_batch, except that only `answered` may be null. If a row has
  // several faults, NaN is reported before a fraction, and a fraction before the range.
  ouro_status infer(const float* in, float* out) const noexcept;
  ouro_status infer_batch(const float* in, std::size_t rows, float* out,
                          std::size_t* answered) const noexcept;

  const char* kernel_name() const noexcept;
  const Pool& pool() const noexcept { return *pool_; }
  const Sharing& sharing() const noexcept { return sharing_; }
  bool shares(std::size_t rows) const noexcept;  // Whether workers may help with such a batch.

 private:
  const Kernel* kernel_;
  std::shared_ptr<const Plan> plan_;
  std::shared_ptr<const Pool> pool_;
  Sharing sharing_;
};

}  // namespace ouro
