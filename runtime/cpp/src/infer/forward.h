// The fast path: guard, layers and outputs for a tile of rows, and a kernel's entry points.
#pragma once

#include "infer/bits.h"
#include "infer/narrow.h"
#include "infer/one_sum.h"
#include "infer/row.h"
#include "infer/sparse.h"
#include "infer/tile.h"
#include "infer/wide.h"

namespace ouro {

// Stack buffers, in floats. docs/internals/inference.md promises these sizes.
constexpr std::size_t kSmallRowScratch = 1024;
constexpr std::size_t kRowScratch = 2 * kMaxWidth;  // Enough for any chain.

template <class V, std::size_t Rows>
OURO_INLINE bool accepts(const V (&x)[Rows], V low, V high, unsigned integer) {
  unsigned fractions = 0;
  if (integer != 0) {
    OURO_UNROLL
    for (std::size_t r = 0; r < Rows; ++r) fractions |= V::fractional(x[r]);
  }
  return V::within(x, low, high) && (fractions & integer) == 0;
}

template <class V>
std::size_t admit_rows(const Plan& plan, const float* in, std::size_t rows) noexcept {
  for (std::size_t first = 0; first < plan.inputs; first += kLanes) {
    const InputGroup& group = plan.input_groups[first / kLanes];
    const std::size_t lanes = lanes_from<V>(first, plan.inputs);
    const V low = V::load(group.accept_low);
    const V high = V::load(group.accept_high);
    std::size_t r = 0;
    const auto row = [&](std::size_t at) {
      return V::load_first(in + at * plan.inputs + first, lanes);
    };
    if constexpr (V::kRows >= 4) {
      while (r + 4 <= rows && accepts<V, 4>({row(r), row(r + 1), row(r + 2), row(r + 3)}, low, high,
                                            group.integer)) {
        r += 4;
      }
    }
    while (r < rows && accepts<V, 1>({row(r)}, low, high, group.integer)) ++r;
    rows = r;
  }
  return rows;
}

// As read_inputs, for rows of which some are outside their ranges.
template <class V, std::size_t Rows>
[[gnu::noinline]] bool clamp_inputs(const Plan& plan, const float* in, Tile<V, Rows> out) {
  if (admit_rows<V>(plan, in, Rows) < Rows) return false;
  unsigned moved[Rows], seen[Rows] = {};
  for (std::size_t first = 0; first < plan.inputs; first += kLanes) {
    const InputGroup& group = plan.input_groups[first / kLanes];
    const std::size_t lanes = lanes_from<V>(first, plan.inputs);
    const V low = V::load(group.low);
    const V high = V::load(group.high);
    for (std::size_t r = 0; r < Rows; ++r) {
      const V x = V::load_first(in + r * plan.inputs + first, lanes);
      const V inside = V::at_most(V::at_least(x, low), high);
      moved[r] = V::differs(x, inside);
      V::store(out.at(first / kLanes, r), V::sub(inside, V::load(group.centre)));
    }
    if (plan.counters != nullptr) count_clamped(*plan.counters, first, moved, Rows, seen);
  }
  return true;
}

// Writes x - centre to `out`, and returns whether the guard accepts every row. Only a branch
// depends on the tests, so the first layer does not wait for them.
template <class V, std::size_t Rows>
OURO_INLINE bool read_inputs(const Plan& plan, const float* in, Tile<V, Rows> out) {
  const std::size_t inputs = plan.inputs;
  bool accepted = true;
  for (std::size_t first = 0; first < inputs; first += kLanes) {
    const InputGroup& group = plan.input_groups[first / kLanes];
    const std::size_t lanes = lanes_from<V>(first, inputs);
    const V low = V::load(group.low);
    const V high = V::load(group.high);
    const V centre = V::load(group.centre);
    const float* row = in + first;
    V x[Rows];
    OURO_UNROLL
    for (std::size_t r = 0; r < Rows; ++r, row += inputs) {
      x[r] = V::load_first(row, lanes);
      V::store(out.at(first / kLanes, r), V::sub(x[r], centre));
    }
    accepted &= accepts(x, low, high, group.integer);
  }
  return accepted || (plan.clamp && clamp_inputs(plan, in, out));
}

// Adding +0 turns -0 into +0 and changes nothing else. The sign of a zero never reaches a nonzero
// value, so this one step hides every product that a kernel skipped or padded.
template <class V, std::size_t Rows>
OURO_INLINE void write_outputs(std::size_t outputs, Tile<V, Rows> last, float* out) {
  for (std::size_t j = 0; j < outputs; ++j) {
    OURO_UNROLL
    for (std::size_t r = 0; r < Rows; ++r) {
      out[r * outputs + j] = last.at(j / kLanes, r)[j % kLanes] + 0.0F;
    }
  }
}

// Runs the layers from `layer` on. `scratch` has Rows * plan.scratch floats.
template <class V, std::size_t Rows>
[[gnu::noinline]] void run_layers(const Plan& plan, const PackedLayer* layer, float* out,
                                  float* scratch) {
  for (; layer != plan.layers_end; ++layer) {
    const Tile<V, Rows> from{scratch + Rows * layer->from}, to{scratch + Rows * layer->to};
    if constexpr (V::kAddsRowsAtOnce && Rows == V::kRows) {
      if (plan.ends_in_one_sum && layer + 1 == plan.relu_end) {
        return run_one_sum(*layer, *plan.relu_end, from, to, out);
      }
    }
    if (layer->method == Method::kNarrow) {
      const bool answers = layer + 1 == plan.layers_end && !layer->has_long_curve;
      run_narrow(*layer, from, to, answers ? out : nullptr);
      if (answers) return;
    } else if (layer->method <= Method::kSkipping) {
      run_wide(*layer, from, to);
    } else if (layer->method == Method::kBits) {
      run_bits<V>(*layer, from.values, to.values, Rows);
    } else if (layer->method == Method::kCopy) {
      run_copy<V>(*layer, scratch, Rows);
    } else if (layer->method == Method::kLogSum) {
      run_sparse<typename V::Compact, Rows == 1>(*layer, scratch, Rows);
    } else {
      run_sparse<V, Rows == 1>(*layer, scratch, Rows);
    }
    if (layer->has_long_curve) activate_apart<typename V::Compact>(*layer, to.values, Rows);
  }
  write_outputs<V, Rows>(plan.outputs, {scratch + Rows * plan.layers_end[-1].to}, out);
}

// Answers `Rows` rows, or none if the guard refuses one.
template <class V, std::size_t Rows>
[[gnu::noinline]] bool run_tile(const Plan& plan, const float* in, float* out, float* scratch) {
  if (!read_inputs<V, Rows>(plan, in, {scratch})) return false;
  run_layers<V, Rows>(plan, plan.layers, out, scratch);
  return true;
}

// Whether the guard accepts a row as it is.
template <class V>
OURO_INLINE bool is_inside(const Plan& plan, const float* in) {
  const InputGroup* group = plan.input_groups;
  for (std::size_t first = 0; first < plan.inputs; first += kLanes, ++group) {
    const V x[] = {V::load_first(in + first, lanes_from<V>(first, plan.inputs))};
    if (!accepts(x, V::load(group->low), V::load(group->high), group->integer)) return false;
  }
  return true;
}

template <class V>
[[gnu::noinline]] bool run_relu_row(const Plan& plan, const float* in, float* out, float* scratch) {
  if (!is_inside<V>(plan, in)) return run_tile<V, 1>(plan, in, out, scratch);
  const V start = plan.ends_in_one_sum ? V::load(plan.relu_end->bias) : V::broadcast(0);
  ReluRow<V> row{plan, in, scratch, 0, start};
  row.run();
  if (plan.ends_in_one_sum) {
    *out = V::first(V::add_lanes(row.total)) + 0.0F;
  } else {
    run_layers<V, 1>(plan, plan.relu_end, out, scratch);
  }
  return true;
}

// Not inlined, so that a small network does not reserve the stack of a large one.
template <class V, std::size_t Scratch>
[[gnu::noinline]] bool run_row_within(const Plan& plan, const float* in, float* out) {
  alignas(kLanes * sizeof(float)) float scratch[Scratch];
  if constexpr (V::kSums > 1) {  // The portable kernel does not wait for memory, but for its sums.
    if (plan.relu_end != plan.layers) return run_relu_row<V>(plan, in, out, scratch);
  }
  return run_tile<V, 1>(plan, in, out, scratch);
}

template <class V>
bool run_row(const Plan& plan, const float* in, float* out) noexcept {
  if (plan.scratch <= kSmallRowScratch) return run_row_within<V, kSmallRowScratch>(plan, in, out);
  if (plan.scratch <= kRowScratch) return run_row_within<V, kRowScratch>(plan, in, out);
  return plan.scratch <= kBatchScratch ? run_row_within<V, kBatchScratch>(plan, in, out)
                                       : run_row_within<V, kMostScratch>(plan, in, out);
}

// Runs tiles of `Rows` rows from row `done`, then hands on to tiles half as tall. That one rule
// deals with the end of the batch, with a network too wide for the buffer, and with finding a
// refused row. Returns the number of rows answered.
template <class V, std::size_t Rows>
std::size_t run_tiles(const Plan& plan, const float* in, std::size_t done, std::size_t rows,
                      float* out, float* scratch) {
  if (Rows * plan.scratch <= kBatchScratch) {
    while (rows - done >= Rows &&
           run_tile<V, Rows>(plan, in + done * plan.inputs, out + done * plan.outputs, scratch)) {
      done += Rows;
    }
  }
  if constexpr (Rows > 1) return run_tiles<V, Rows / 2>(plan, in, done, rows, out, scratch);
  return done;
}

template <class V>
std::size_t run_batch(const Plan& plan, const float* in, std::size_t rows, float* out) noexcept {
  if (plan.scratch > kBatchScratch) {
    std::size_t r = 0;
    while (r < rows && run_row<V>(plan, in + r * plan.inputs, out + r * plan.outputs)) ++r;
    return r;
  }
  alignas(kLanes * sizeof(float)) float scratch[kBatchScratch];
  return run_tiles<V, V::kRows>(plan, in, 0, rows, out, scratch);
}

// Constant, so that a kernel is ready before any static constructor and its file runs no code.
template <class V>
constexpr Kernel kernel_of(const char* name) {
  return {name, run_row<V>, run_batch<V>, admit_rows<V>};
}

}  // namespace ouro
