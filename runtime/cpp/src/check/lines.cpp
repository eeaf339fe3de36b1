// Linear bounds. A sum of multiples of values is bounded by such a sum over earlier values, from
// the last node back to the inputs. A node is passed after all that read it, in two kinds of step:
//
//   c act(z) >= m z + (the least of c act(z) - m z over the range of z), for any m;
//   m z >= (m W) h + m b - |m| (rounding + remainder).
//
// What the checker's own rounding does in either, to m W too, is a share of |c| value_size + |m|
// size. An infinity or NaN on the way reaches that sum, and makes the result minus infinity or NaN.
#include <algorithm>
#include <cmath>
#include <cstdint>

#include "check/bounds.h"
#include "check/rounding.h"
#include "check/sparse.h"
#include "check/vectors.h"

namespace ouro {
namespace {

template <class Bits>
bool is_zero(const Bits& lanes) {
  std::int64_t any = 0;
  for (std::size_t n = 0; n < sizeof lanes / sizeof any; ++n) any |= lanes[n];
  return any == 0;
}

}  // namespace

double Line::least(const std::vector<Interval>& inputs, double slack) const {
  double value = 0, sizes = 0;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    value += std::min(slopes[i] * inputs[i].low, slopes[i] * inputs[i].high);
    sizes += std::abs(slopes[i]) * largest_size(inputs[i]);
  }
  return (constant + value) - (slack * (size + sizes) + kUnderflow);
}

// One bound, with hints. `row` has the multiples of the values of node k, or of its sums.
Line Bounds::substitute(std::size_t k, const std::vector<double>& row, bool on_values,
                        const Hints& hints) {
  work_.spend(256 * k + neuron_count() + wiring_cost_);
  [[maybe_unused]] const FlushedResults quick{};
  struct Hinted {
    double slope = NAN, multiplier = 0;
  };
  std::vector<Hinted> hinted(hints.empty() ? 0 : neuron_count());
  std::vector<bool> reached(nodes_.size() + 1);  // By origin. The others have only multiples of 0.
  reached[k + 1] = true;
  for (const auto& [neuron, is_slope, number] : hints) {
    reached[node_of(neuron) + 1] = true;
    (is_slope ? hinted[neuron].slope : hinted[neuron].multiplier) = number;
  }
  Line line;
  std::vector<double>& multiples = space_.multiples;
  multiples.assign(wiring_.first(k + 1), 0);
  std::copy(row.begin(), row.end(), &multiples[wiring_.first(k)]);
  for (std::size_t step = k + 1; step-- > 0; on_values = true) {
    if (!reached[step + 1]) continue;
    Node& node = *nodes_[step];
    const Layer& layer = node.layer();
    const Curve& curve = node.curve();
    const bool fixed = fixed_[step];
    work_.spend((fixed ? 8 : curve.cost) * layer.outputs);
    if (!node.has_fixed_weights()) node.linearise(read_by(step));
    const double *const bias = node.bias(), *const remainder = node.remainder();
    double* const own = &multiples[wiring_.first(step)];
    double constant = 0, size = 0;
    std::size_t used = 0;
    for (std::size_t j = 0, at = first_neuron(step); j < layer.outputs; ++j, ++at) {
      const Neuron& neuron = known_[at];
      const double c = own[j];
      double& m = own[j];
      if (on_values) {
        auto [slope, multiplier] = hinted.empty() ? Hinted{} : hinted[at];
        if (c == 0 && multiplier == 0) continue;
        if (std::isnan(slope)) slope = fixed ? 0 : curve.line_slope(neuron.sum, c > 0);
        m = c * slope + multiplier;
        constant += fixed && m == 0 ? c * (c > 0 ? neuron.value.low : neuron.value.high)
                                    : curve.least_gap(neuron.sum, c, m);
      }
      constant += m * bias[j] - std::abs(m) * (neuron.rounding + remainder[j]);
      size += std::abs(c) * (on_values ? neuron.value_size : neuron.size);
      size += 2 * std::abs(m) * neuron.size;
      used += m != 0;
    }
    line.constant += constant;
    line.size += size;

    work_.spend((used + 1) * layer.inputs * node.term_cost());
    if (used == 0) continue;
    node.pull_back(own, wiring_.reads(step), multiples.data());
    for (const std::size_t origin : wiring_.origins(step)) reached[origin] = true;
  }
  line.slopes.assign(multiples.data(), multiples.data() + inputs_.size());
  return line;
}

Line Bounds::line_under(const std::vector<double>& coefficients, const Hints& hints) {
  return substitute(nodes_.size() - 1, coefficients, true, hints);
}

void Bounds::tighten(std::size_t neuron, double sign, const Hints& hints) {
  const std::size_t k = node_of(neuron);
  std::vector<double> row(node(k).layer().outputs);
  row[neuron - first_neuron(k)] = sign;
  const double least = substitute(k, row, false, hints).least(inputs_, slack_);
  restrict_sum(neuron, sign > 0 ? Interval{least, kInfinity} : Interval{-kInfinity, -least});
}

// The same without hints, for sums of node k, with a lane for each end. With c = p + n, its
// positive and negative parts: c act(z) >= p (under z + under_at) + n (over z + over_at).
template <class Vectors>
void Bounds::bound_group(std::size_t k, const std::size_t* group, std::size_t count) {
  using Lanes = typename Vectors::Lanes;
  using Bits = typename Vectors::Bits;
  constexpr std::int64_t kAllButSign = INT64_MAX;

  // The sums in play, by their place in their node, and the multiples m of them.
  std::size_t* const sums = space_.in_play.data();
  std::size_t playing = count;
  Lanes* const on_sums = reinterpret_cast<Lanes*>(space_.on_sums.data());
  Lanes* const on_values = reinterpret_cast<Lanes*>(space_.on_values.data());
  for (std::size_t n = 0; n < count; ++n) {
    sums[n] = group[n];
    on_sums[n] = Lanes{};
    on_sums[n][2 * n] = 1;
    on_sums[n][2 * n + 1] = -1;
  }
  Lanes constant{}, size{};
  for (std::size_t step = k + 1; step-- > 0;) {
    const Node& passed = node(step);
    if (playing == 0 && space_.reached[step] == 0) continue;
    if (passed.layer().is_dense()) {
      static_cast<const Dense&>(passed).pull_lanes<Vectors>(sums, playing, on_sums,
                                                            space_.columns[step], on_values);
      for (std::size_t n = 0; folds_ && playing > 0 && n < space_.live_columns[step]; ++n) {
        space_.touched.add(space_.columns[step][n].slot);
      }
    } else {
      static_cast<const Sparse&>(passed).pull_lanes<Vectors>(
          sums, playing, on_sums, space_.slots.data(), Workspace::kDead, on_values, space_.touched);
    }
    const double *const bias = passed.bias(), *const remainder = passed.remainder();
    const Neuron* const own = neurons(step);
    Lanes part{}, sizes{};
    for (std::size_t n = 0; n < playing; ++n) {
      const Lanes m = on_sums[n], m_size = (Lanes)((Bits)m & kAllButSign);
      part += m * bias[sums[n]] - m_size * (own[sums[n]].rounding + remainder[sums[n]]);
      sizes += m_size * (2 * own[sums[n]].size);
    }

    // Every reader of the node before this one, or of the inputs, has now been passed.
    const std::size_t first = space_.first_live[step];
    const Workspace::Live* const live = space_.live.data() + first;
    const Neuron* const before = step > 0 ? neurons(step - 1) : nullptr;
    Lanes gaps{};
    const bool goes_on = step > 0 && !fixed_[step - 1];
    const std::size_t lives = space_.reached[step] != 0 ? space_.first_live[step + 1] - first : 0;
    playing = 0;
    const auto from = [&](std::size_t n) {
      return folds_ ? space_.touched.next(first + n, first + lives) - first : n;
    };
    for (std::size_t n = from(0); n < lives; n = from(n + 1)) {
      const Lanes c = on_values[first + n], c_size = (Lanes)((Bits)c & kAllButSign);
      if (folds_ && is_zero((Bits)c_size)) continue;
      on_values[first + n] = Lanes{};
      // Halved first: c + |c| could overflow while the size stays finite.
      const Lanes positive = c * 0.5 + c_size * 0.5, negative = c - positive;
      if (step == 0) {
        gaps += positive * inputs_[n].low + negative * inputs_[n].high;
        sizes += c_size * largest_size(inputs_[n]);
      } else {
        gaps += positive * live[n].under_at + negative * live[n].over_at;
        sizes += c_size * (2 * before[live[n].index].value_size);
        sums[playing] = live[n].index;
        on_sums[playing] = positive * live[n].under + negative * live[n].over;
        playing += goes_on;
      }
    }
    constant += part + gaps;
    size += sizes;
  }
  const Lanes least = constant - (size * slack_ + kUnderflow);
  for (std::size_t n = 0; n < count; ++n) {
    restrict_sum(first_neuron(k) + group[n], {least[2 * n], -least[2 * n + 1]});
  }
}

void Bounds::note_columns(std::size_t k) {
  const std::vector<std::size_t>& reads = wiring_.reads(k);
  std::vector<Dense::Column>& columns = space_.columns[k];
  columns.resize(node(k).layer().is_dense() && !fixed_[k] ? reads.size() : 0);
  std::size_t kept = 0;
  for (std::uint32_t i = 0; i < columns.size(); ++i) {
    columns[kept] = {i, space_.slots[reads[i]]};
    kept += columns[kept].slot != Workspace::kDead;
  }
  columns.resize(space_.live_columns[k] = kept);
  while (columns.size() % Dense::kBlock != 0) columns.push_back(columns.back());
}

// Of one group of bounds on node k. In a graph it is known only afterwards, from what they touched,
// which is the same for any width of vector.
std::size_t Bounds::cost_of_group(std::size_t k) const {
  const std::vector<char>& reached = space_.reached;
  std::size_t cost = 256, rows = Workspace::kLanes;
  for (std::size_t step = k + 1; step-- > 0;) {
    const Layer& layer = node(step).layer();
    if (reached[step + 1] != 0 && !fixed_[step]) {
      const std::size_t columns = layer.is_dense() ? space_.live_columns[step] : 2 * layer.inputs;
      cost += 4 * (rows + 4) * (columns + 8) + 4 * (wiring_.origins(step).size() - 1);
    }
    const std::size_t first = space_.first_live[step];
    const std::size_t end = reached[step] != 0 ? space_.first_live[step + 1] : first;
    const std::size_t lives = folds_ ? space_.touched.count(first, end) : end - first;
    cost += 48 * (lives + 8);
    rows = step > 0 && fixed_[step - 1] ? 0 : lives;
  }
  return cost + (folds_ ? space_.live.size() / 4 : 0);
}

void Bounds::bound_by_lines(std::size_t k, const std::vector<std::size_t>& sums) {
  if (sums.empty()) return;
  std::vector<char>& reached = space_.reached;
  reached.assign(k + 2, 0);
  reached[k + 1] = 1;
  for (std::size_t step = k + 1; step-- > 0;) {
    if (reached[step + 1] == 0 || fixed_[step]) continue;
    for (const std::size_t origin : wiring_.origins(step)) reached[origin] = 1;
  }
  const std::size_t cost = folds_ ? 0 : cost_of_group(k);
  if (const std::size_t room = (space_.live.size() + Workspace::kLanes) * Workspace::kLanes;
      space_.on_values.size() < room) {
    space_.in_play.resize(room / Workspace::kLanes);
    space_.on_sums.resize(room);
    space_.on_values.resize(room);
  }
  for (std::size_t start = 0; start < sums.size(); start += Workspace::kLanes / 2) {
    work_.spend(cost);
    if (folds_) space_.touched.clear(space_.live.size());
    const std::size_t end = std::min(sums.size(), start + Workspace::kLanes / 2);
    with_vectors([&](auto vectors) {
      using Vectors = decltype(vectors);
      constexpr std::size_t kSums = sizeof(typename Vectors::Lanes) / sizeof(double) / 2;
      for (std::size_t n = start; n < end; n += kSums) {
        bound_group<Vectors>(k, &sums[n], std::min(end - n, kSums));
      }
    });
    if (folds_) work_.spend(cost_of_group(k));
  }
}

}  // namespace ouro
