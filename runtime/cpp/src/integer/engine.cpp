#include "integer/engine.h"

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "check/rounding.h"
#include "infer/share_rows.h"

namespace ouro {
namespace {

constexpr std::size_t kSmallWidth = 64;  // So that a small network takes little stack.
// Some 3 microseconds, as Sharing asks: on general registers, and on vectors.
constexpr std::size_t kPartMultiplyAdds = 15'000, kVectorPartMultiplyAdds = 60'000;

std::uint32_t count_of(std::size_t size) { return static_cast<std::uint32_t>(size); }

// As IntegerInput::fixed rounds, for a number that fits, and with no call of the C library.
std::int64_t nearest(double x) {
  const auto whole = static_cast<std::int64_t>(x);
  const double rest = x - static_cast<double>(whole);  // Exact.
  return whole + static_cast<int>(rest >= 0.5) - static_cast<int>(rest < -0.5);
}

}  // namespace

IntegerEngine::IntegerEngine(const Bundle& bundle, const SpecSet& served,
                             const ouro_options& options)
    : output_step_(std::ldexp(1.0F, -bundle.integers->output_bits)),
      encoder_(bundle.encoder),
      numbers_(bundle.integers->layers),
      kernel_(integer_kernel(options.kernel)),
      pool_(options.threads) {
  if (kernel_ != nullptr) {
    packed_.emplace(bundle.integers->layers, bundle.network);
    lookups_ = std::vector<Lookup>(encoder_.begin(), encoder_.end());
  }
  for (std::size_t i = 0; i < served.inputs.size(); ++i) {
    const Table* table = encoder_.empty() ? nullptr : &encoder_[i];
    const IntegerInput form =
        table != nullptr ? IntegerInput{table->bits} : bundle.integers->inputs[i];
    const Input& input = served.inputs[i];
    const Gate gate(input, takes_double(bundle, input, i), options);
    sides_.push_back({std::ldexp(1.0, form.bits), gate});
    inputs_.push_back({static_cast<std::int64_t>(form.fixed(input.range.low.nearest())),
                       static_cast<std::int64_t>(form.fixed(input.range.high.nearest())),
                       form.centre, static_cast<std::uint32_t>(form.shift)});
    if (table == nullptr) continue;
    const std::uint32_t category = gate.outside == Gate::Outside::kMissing ? 2 : 1;
    tables_.push_back({count_of(table->knots.size()), count_of(table->features), gate.missing,
                       input.categories.empty() ? 0 : category, table->whole_knots.data(),
                       table->values.data()});
  }
  std::size_t widest = bundle.network.inputs(), cost = 64;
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
  for (const Claim& claim : to_guard(bundle, served)) {
    assumed_.push_back(guarded_in_integers(claim, bundle, served));
  }
  for (const WholeAssumption& own : assumed_) {
    assumptions_.push_back({own.bound, count_of(own.parts.size()), own.parts.data()});
  }
  sharing_ = {(kernel_ != nullptr ? kVectorPartMultiplyAdds : kPartMultiplyAdds) / cost, 1};
  network_ = {count_of(inputs_.size()),
              count_of(layers_.size()),
              count_of(widest),
              options.clamp != 0,
              inputs_.data(),
              layers_.data(),
              tables_.empty() ? nullptr : tables_.data(),
              count_of(assumptions_.size()),
              assumptions_.data()};
}

template <class Number>
ouro_status IntegerEngine::to_fixed(const Number* row, std::int64_t* fixed) const noexcept {
  ouro_status status = OURO_OK;
  for (std::size_t i = 0; i < sides_.size(); ++i) {
    const auto& [scale, gate] = sides_[i];
    double x = row[i];
    gate.confirm_whole(x, status);
    if (std::is_same_v<Number, double> && !gate.is_double) x = to_float32(x);
    gate.admit(x, status);
    // An end of the range, as a float32, may be just outside it.
    fixed[i] = std::isnan(x) ? OURO_INT_MISSING
                             : std::clamp(nearest(gate.integer ? x : x * scale), inputs_[i].low,
                                          inputs_[i].high);
  }
  return status;
}

bool IntegerEngine::admits(const std::int64_t* row) const noexcept {
  for (std::uint32_t i = 0; i < network_.input_count; ++i) {
    std::int64_t x = row[i];
    if (ouro_int_admit(&network_, i, &x) == 0) return false;
  }
  return ouro_int_assumed(&network_, row) != 0;
}

bool IntegerEngine::read_row(const std::int64_t* row, std::int64_t* values) const noexcept {
  if (!assumptions_.empty() && ouro_int_assumed(&network_, row) == 0) return false;
  for (std::uint32_t i = 0; i < network_.input_count; ++i) {
    std::int64_t x = row[i];
    if (ouro_int_admit(&network_, i, &x) == 0) return false;
    if (tables_.empty()) {
      *values++ = (x - inputs_[i].centre) >> inputs_[i].shift;
    } else if (x == OURO_INT_MISSING) {
      values = lookups_[i].write_missing(values);
    } else {
      // Doubles hold every knot exactly, and every number between two.
      const double held = lookups_[i].held(static_cast<double>(x));
      const std::size_t knot = lookups_[i].knot_of(held);
      const std::int64_t fraction =
          ouro_int_fraction(&tables_[i].knots[knot], static_cast<std::int64_t>(held));
      values = lookups_[i].write(knot, fraction, values);
    }
  }
  return true;
}

template <std::size_t Width>
[[gnu::noinline]] bool IntegerEngine::run_row(const std::int64_t* row,
                                              std::int64_t* outputs) const noexcept {
  static_assert(Width % kIntegerGroup == 0);
  union alignas(ValueGroup) {
    ouro_int_term terms[OURO_INT_SCRATCH(Width)];
    std::int64_t values[2 * Width];
  } scratch;
  if (!packed_) return ouro_int_run(&network_, row, outputs, scratch.terms) != 0;
  if (!read_row(row, scratch.values)) return false;
  const std::int64_t* const last = kernel_(packed_->plan(), scratch.values, scratch.values + Width);
  outputs[0] = last[0];  // Most have no more, and then need no call of memcpy.
  for (std::size_t j = 1; j < layers_.back().outputs; ++j) outputs[j] = last[j];
  return true;
}

template <std::size_t Width, class In, class Out>
[[gnu::noinline]] ouro_status IntegerEngine::run_within(const In* in, std::size_t rows, Out* out,
                                                        std::size_t* passed) const noexcept {
  const std::size_t outputs = layers_.back().outputs;
  for (*passed = 0; *passed < rows; ++*passed, in += sides_.size()) {
    const std::size_t at = *passed * outputs;
    if constexpr (std::is_integral_v<In>) {
      const bool inside = out == nullptr ? admits(in) : run_row<Width>(in, out + at);
      if (!inside) return OURO_ERROR_DOMAIN;
    } else {
      std::int64_t row[Width];
      if (const ouro_status status = to_fixed(in, row)) return status;
      if (out == nullptr && !admits(row)) return OURO_ERROR_DOMAIN;
      if (out == nullptr) continue;
      if (!run_row<Width>(row, row)) return OURO_ERROR_DOMAIN;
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
  if (!sharing_.is_worthwhile(pool_, rows)) return run(in, rows, out, answered);
  const auto passing = [&](std::size_t first, std::size_t count, Out* to) {
    std::size_t passed = 0;
    run(in + first * sides_.size(), count, to, &passed);
    return passed;
  };
  *answered = share_rows(
      pool_, rows, sharing_,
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
