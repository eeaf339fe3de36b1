// A bound on a rate that knows where neurons are open, and that they cannot all do their worst at
// once. A neuron has a sum z with the rate t, and a value act(z) with the rate g t. The bound goes
// back from the output with multiples c and a of the last two. For any m and n,
//
//   c act(z) + a g t >= m z + n t + (the least of c act(z) - m z + (a g - n) t),
//
// and that least is taken on each straight piece of the curve, where the gate g is known.
//
// One node may have squares. Give some of the values that it reads a centre p for their rate s, and
// let y = W (s - p) over those. If diag(u) - W' diag(v) W is positive semidefinite, then
//
//   the sum of v y^2 over its sums - the sum of u (s - p)^2 over those values <= 0,
//
// so the left side may be added to what is bounded. Each term goes into the least of its neuron.
//
// The checker's own rounding is a share of the summed sizes of all terms, as in lines.cpp. An
// infinity or NaN on the way reaches that sum, and makes the result minus infinity or NaN.
#include <algorithm>
#include <cmath>
#include <vector>

#include "check/rounding.h"
#include "check/slopes.h"
#include "check/vectors.h"

namespace ouro {
namespace {

constexpr std::size_t kMostCentres = 1024;

// The rate of a sum is y + rest, where `rest` is its rate with those values at their centres.
struct SumSquare {
  double weight = 0;
  Interval rest;
};

double least_of(double factor, const Interval& range) {
  return std::min(factor * range.low, factor * range.high);
}

// At most the least of k t + v y^2. For any y0, y^2 >= 2 y0 y - y0^2.
double least_with_square(double k, const Interval& t, const SumSquare& square) {
  const auto& [v, rest] = square;
  if (v == 0) return least_of(k, t);
  const Interval y{t.low - rest.high, t.high - rest.low};
  const double y0 = std::min(std::max(-k / (2 * v), y.low), y.high);
  return least_of(k, rest) + least_of(k + 2 * v * y0, y) - v * y0 * y0;
}

// Cholesky's method, on the upper triangle. If it ends with every pivot above 0, a matrix within
// 2^-53 (n + 2) sqrt(d_i d_k) of this one in each entry is positive definite, for its diagonal d.
bool factorises(std::vector<double>& matrix, std::size_t n) {
  for (std::size_t i = 0; i < n; ++i) {
    double* const row = &matrix[i * n];
    if (!(row[i] > 0)) return false;
    const double root = std::sqrt(row[i]);
    for (std::size_t k = i + 1; k < n; ++k) row[k] /= root;
    for (std::size_t k = i + 1; k < n; ++k) {
      double* __restrict later = &matrix[k * n];
      const double factor = row[k];
      for (std::size_t l = k; l < n; ++l) later[l] -= factor * row[l];
    }
  }
  return true;
}

}  // namespace

// With up to 2^12 sums and 2^10 centres, building and factorising the matrix moves an entry by less
// than 2^-40 sqrt(u_i u_k). That is less than 2^-30 diag(u) in all, and 2^-20 diag(u) is given
// away. A weight is at least 2^-133, so underflow is nothing beside that.
bool Slopes::squares_are_covered(const std::vector<RateHint>& hints, std::size_t k) {
  const Layer& layer = bounds_.node(k).layer();
  const std::vector<std::size_t>& reads = wiring_.reads(k);  // A dense node reads none twice.
  const std::size_t inputs = wiring_.first(0);
  const RateHint* const own = &hints[wiring_.first(k) - inputs];
  if (std::none_of(own, own + layer.outputs, [](const RateHint& h) { return h.weight > 0; })) {
    return true;
  }
  std::vector<std::size_t> columns;
  for (std::size_t i = 0; i < reads.size(); ++i) {
    if (reads[i] >= inputs && hints[reads[i] - inputs].weight > 0) columns.push_back(i);
  }
  const std::size_t n = columns.size();
  if (!layer.is_dense() || layer.outputs > 4096 || n > kMostCentres) return false;
  work_.spend(n * n * (n / 6 + 16));
  std::vector<double> matrix(n * n), weights(n);
  for (std::size_t i = 0; i < n; ++i) {
    matrix[i * n + i] = hints[reads[columns[i]] - inputs].weight * (1 - 0x1p-20);
  }
  bool is_covered = false;
  vectorised([&] {
    for (std::size_t j = 0; j < layer.outputs; ++j) {
      if (own[j].weight == 0) continue;
      work_.spend(n * (n / 2 + 16));
      for (std::size_t i = 0; i < n; ++i) weights[i] = layer.weight[j * layer.inputs + columns[i]];
      for (std::size_t i = 0; i < n; ++i) {
        double* __restrict row = &matrix[i * n];
        const double factor = own[j].weight * weights[i];
        for (std::size_t l = i / 8 * 8; l < n; ++l) row[l] -= factor * weights[l];
      }
    }
    is_covered = factorises(matrix, n);
  });
  return is_covered;
}

double Slopes::least_with(const Box& move, const std::vector<RateHint>& hints,
                          std::size_t squared) {
  work_.spend(3 * cost_ + 64 * hints.size());
  [[maybe_unused]] const FlushedResults quick{};
  if (!bound_rates(move) || !squares_are_covered(hints, squared)) return -kInfinity;
  const std::size_t inputs = wiring_.first(0);
  std::vector<Interval> centred;
  for (const std::size_t value : wiring_.reads(squared)) {
    const RateHint own = value < inputs ? RateHint{} : hints[value - inputs];
    centred.push_back(own.weight > 0 ? Interval{own.centre, own.centre} : value_rates_[value]);
  }
  std::vector<IntervalSum> rests;
  bounds_.node(squared).push_rates(centred, rests);

  std::vector<double> on_values(wiring_.values()), on_rates(wiring_.values());
  for (std::size_t j = 0; j < factors_.size(); ++j) {  // The slack pays for using one end.
    on_rates[wiring_.first(count_ - 1) + j] = factors_[j].low;
  }
  double constant = 0, size = 0;
  for (std::size_t k = count_; k-- > 0;) {
    const Node& node = bounds_.node(k);
    if (!node.has_fixed_weights()) return -kInfinity;
    const Curve& curve = node.curve();
    const Interval bends = curve.bends().value_or(Interval{kInfinity, kInfinity});
    work_.spend(4 * curve.cost * node.layer().outputs);
    double node_constant = 0, node_size = 0;
    for (std::size_t j = 0, value = wiring_.first(k); j < node.layer().outputs; ++j, ++value) {
      const RateHint& hint = hints[value - inputs];
      const Neuron& neuron = bounds_.neurons(k)[j];
      const Interval t = sum_rates_[value].range, gates = gate(k, j);
      const double c = on_values[value], m = on_values[value] = hint.on_sum.value_or(c * gates.low);
      const double a = on_rates[value], n = on_rates[value] = hint.on_rate.value_or(a * gates.low);
      const double u = k == squared ? 0 : hint.weight, p = hint.centre;
      SumSquare square;
      if (k == squared && hint.weight > 0) square = {hint.weight, rests[j].range(bounds_.slack())};
      if (!(largest_size(square.rest) < kMaxRate)) return -kInfinity;

      // For each t, the terms are concave in the gate, so they are least at an end of its range.
      const auto at_gate = [&](double g) {
        const double off = std::max(std::abs(g * t.low - p), std::abs(g * t.high - p));
        return least_with_square(a * g - n, t, square) - u * off * off;
      };
      double least = kInfinity, from = neuron.sum.low;
      const auto take_piece = [&](double to) {
        const Interval g = curve.slopes({from, to});
        const double rate =
            g.low == g.high ? at_gate(g.low) : std::min(at_gate(g.low), at_gate(g.high));
        least = std::min(least, curve.least_gap({from, to}, c, m) + rate);
        from = to;
      };
      for (const double bend : {bends.low, bends.high}) {
        if (from < bend && bend < neuron.sum.high) take_piece(bend);
      }
      take_piece(neuron.sum.high);
      node_constant += least + m * node.bias()[j];

      const double steepest = std::max(1.0, largest_size(gates));
      const double reach = sum_rates_[value].size + largest_size(square.rest);
      const double far = steepest * reach + std::abs(p);
      node_size += std::abs(c) * neuron.value_size + 2 * std::abs(m) * neuron.size +
                   2 * (std::abs(a) * steepest + std::abs(n)) * reach +
                   3 * square.weight * reach * reach + u * far * far;
    }
    constant += node_constant;
    size += node_size;
    node.pull_back(&on_values[wiring_.first(k)], wiring_.reads(k), on_values.data());
    node.pull_back(&on_rates[wiring_.first(k)], wiring_.reads(k), on_rates.data());
  }
  for (std::size_t i = 0; i < inputs; ++i) {
    const Interval& x = bounds_.centred_inputs()[i];
    constant += least_of(on_values[i], x) + least_of(on_rates[i], move[i]);
    size +=
        std::abs(on_values[i]) * largest_size(x) + std::abs(on_rates[i]) * largest_size(move[i]);
  }
  return constant - (bounds_.slack() * size + kUnderflow);
}

// Intervals from the inputs forwards, with each operation rounded outwards.
double Slopes::least_by_intervals(const Box& move) {
  const auto add_product = [](Interval& sum, const Interval& a, const Interval& b) {
    double low = kInfinity, high = -kInfinity;
    for (const double x : {a.low, a.high}) {
      low = std::min({low, multiply_down(x, b.low), multiply_down(x, b.high)});
      high = std::max({high, multiply_up(x, b.low), multiply_up(x, b.high)});
    }
    sum = {add_down(sum.low, low), add_up(sum.high, high)};
  };
  std::vector<Interval> rates = move;
  for (std::size_t k = 0; k < count_; ++k) {
    const Layer& layer = bounds_.node(k).layer();
    if (!layer.has_weights() || !bounds_.node(k).curve().bends()) return -kInfinity;
    work_.spend(256 * (layer.weight.size() + layer.outputs));
    for (std::size_t j = 0, term = 0; j < layer.outputs; ++j) {
      Interval sum;
      for (std::size_t i = 0; i < layer.inputs; ++i, ++term) {
        const double weight = layer.weight[term];
        add_product(sum, {weight, weight}, rates[wiring_.reads(k)[layer.is_dense() ? i : term]]);
      }
      if (!(largest_size(sum) < kMaxRate)) return -kInfinity;
      add_product(rates.emplace_back(), gate(k, j), sum);
    }
  }
  Interval total;
  for (std::size_t j = 0; j < factors_.size(); ++j) {
    add_product(total, factors_[j], rates[wiring_.first(count_ - 1) + j]);
  }
  return total.low;
}

}  // namespace ouro
