#include "integer/engine.h"

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "check/box.h"
#include "infer/share_rows.h"

namespace ouro {
namespace {

constexpr std::size_t kSmallWidth = 64;            // So that a small network takes little stack.
constexpr std::size_t kPartMultiplyAdds = 50'000;  // Some 10 microseconds, as share_rows asks.

std::uint32_t count_of(std::size_t size) { return static_cast<std::uint32_t>(size); }

}  // namespace

IntegerEngine::IntegerEngine(const Bundle& bundle, const SpecSet& served, bool clamp,
                             std::size_t threads)
    : output_step_(std::ldexp(1.0F, -bundle.integers->output_bits)),
      numbers_(bundle.integers->layers),
      pool_(threads) {
  for (std::size_t i = 0; i < served.inputs.size(); ++i) {
    const IntegerInput& form = bundle.integers->inputs[i];
    const Input& input = served.inputs[i];
    const double low = input.range.low.nearest(), high = input.range.high.nearest();
    const auto [first, last] = admitted(input.range);
    sides_.push_back(input.integer ? Side{form, low, high, true} : Side{form, first, last, false});
    inputs_.push_back({static_cast<std::int64_t>(form.fixed(low)),
                       static_cast<std::int64_t>(form.fixed(high)), form.centre,
                       static_cast<std::uint32_t>(form.shift)});
  }
  std::size_t widest = inputs_.size(), cost = 64;
  for (std::size_t k = 0; k < numbers_.size(); ++k) {
    const Layer& layer = bundle.network.nodes[k];
    IntegerLayer& own = numbers_[k];
    for (std::size_t at = 0; at < own.weight.size(); ++at) {
      own.weight[at % layer.inputs * layer.outputs + at / layer.inputs] =
          bundle.integers->layers[k].weight[at];
    }
    layers_.push_back({count_of(layer.outputs), static_cast<std::uint32_t>(own.shift),
                       layer.activation == Activation::kRelu, own.weight.data(), own.bias.data()});
    widest = std::max(widest, layer.outputs);
    cost += layer.weight.size();
  }
  part_rows_ += kPartMultiplyAdds / cost;
  network_ = {count_of(inputs_.size()), count_of(layers_.size()),
              count_of(widest),         clamp,
              inputs_.data(),           layers_.data()};
}

// The guard of the float32 engine, with the same order of faults.
template <class Number>
ouro_status IntegerEngine::to_fixed(const Number* row, std::int64_t* fixed) const noexcept {
  ouro_status status = OURO_OK;
  for (std::size_t i = 0; i < sides_.size(); ++i) {
    const Side& side = sides_[i];
    const bool as_given = side.integer || std::is_same_v<Number, float>;
    const double x = as_given ? static_cast<double>(row[i]) : to_float32(row[i]);
    if (std::isnan(x)) return OURO_ERROR_NAN;
    const double inside = std::clamp(x, side.low, side.high);
    if (side.integer && std::trunc(x) != x) status = OURO_ERROR_FRACTION;
    if (inside != x && network_.clamp == 0 && status == OURO_OK) status = OURO_ERROR_DOMAIN;
    // An end of the range, as a float32, may be just outside it.
    fixed[i] =
        std::clamp(static_cast<std::int64_t>(side.integer ? inside : side.form.fixed(inside)),
                   inputs_[i].low, inputs_[i].high);
  }
  return status;
}

bool IntegerEngine::admits(const std::int64_t* row) const noexcept {
  for (std::size_t i = 0; i < inputs_.size() && network_.clamp == 0; ++i) {
    if (row[i] < inputs_[i].low || row[i] > inputs_[i].high) return false;
  }
  return true;
}

template <std::size_t Width, class In, class Out>
[[gnu::noinline]] ouro_status IntegerEngine::run_within(const In* in, std::size_t rows, Out* out,
                                                        std::size_t* passed) const noexcept {
  ouro_int_term scratch[OURO_INT_SCRATCH(Width)];
  const std::size_t outputs = layers_.back().outputs;
  for (*passed = 0; *passed < rows; ++*passed, in += sides_.size()) {
    const std::size_t at = *passed * outputs;
    if constexpr (std::is_integral_v<In>) {
      const bool inside =
          out == nullptr ? admits(in) : ouro_int_run(&network_, in, out + at, scratch) != 0;
      if (!inside) return OURO_ERROR_DOMAIN;
    } else {
      std::int64_t row[Width];
      if (const ouro_status status = to_fixed(in, row)) return status;
      if (out == nullptr) continue;
      if (ouro_int_run(&network_, row, row, scratch) == 0) return OURO_ERROR_DOMAIN;
      // Exact: the checker has shown that each output is below 2^24 in size.
      for (std::size_t j = 0; j < outputs; ++j) {
        // NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): the run wrote them.
        out[at + j] = static_cast<float>(row[j]) * output_step_;
      }
    }
  }
  return OURO_OK;
}

template <class In, class Out>
ouro_status IntegerEngine::run(const In* in, std::size_t rows, Out* out,
                               std::size_t* passed) const noexcept {
  return network_.widest <= kSmallWidth ? run_within<kSmallWidth>(in, rows, out, passed)
                                        : run_within<kMaxIntegerWidth>(in, rows, out, passed);
}

template <class In, class Out>
ouro_status IntegerEngine::infer_batch(const In* in, std::size_t rows, Out* out,
                                       std::size_t* answered) const noexcept {
  if (!worth_sharing(pool_, rows, part_rows_)) return run(in, rows, out, answered);
  const auto passing = [&](std::size_t first, std::size_t count, Out* to) {
    std::size_t passed = 0;
    run(in + first * sides_.size(), count, to, &passed);
    return passed;
  };
  *answered = share_rows(
      pool_, rows, part_rows_,
      [&](std::size_t first, std::size_t count) { return passing(first, count, nullptr); },
      [&](std::size_t first, std::size_t count) {
        return passing(first, count, out + first * layers_.back().outputs);
      });
  std::size_t none = 0;
  return *answered == rows ? OURO_OK
                           : run<In, Out>(in + *answered * sides_.size(), 1, nullptr, &none);
}

template ouro_status IntegerEngine::infer_batch(const std::int64_t*, std::size_t, std::int64_t*,
                                                std::size_t*) const noexcept;
template ouro_status IntegerEngine::infer_batch(const float*, std::size_t, float*,
                                                std::size_t*) const noexcept;
template ouro_status IntegerEngine::infer_batch(const double*, std::size_t, float*,
                                                std::size_t*) const noexcept;

}  // namespace ouro
