// Linear bounds. A sum of multiples of values is bounded by such a sum over earlier values, from
// the last node back to the inputs. A node is passed after all that read it, in two kinds of step:
//
//   c act(z) >= m z + (the least of c act(z) - m z over the range of z), for any m;
//   m z = (m W) h + m b + m e >= (m W) h + m b - |m| rounding.
//
// What the checker's own rounding does in either, to m W too, is a share of (|c| + |m|) size. An
// infinity or NaN on the way reaches that sum, and makes the result minus infinity or NaN.
#include <algorithm>
#include <cmath>
#include <cstdint>

#include "check/bounds.h"
#include "check/rounding.h"
#include "check/vectors.h"

namespace ouro {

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
  for (const auto& [neuron, is_slope, number] : hints) {
    (is_slope ? hinted[neuron].slope : hinted[neuron].multiplier) = number;
  }
  Line line;
  std::vector<double>&multiples = space_.multiples, &on_read = space_.on_read;
  multiples.assign(wiring_.first(k + 1), 0);
  std::copy(row.begin(), row.end(), &multiples[wiring_.first(k)]);
  for (std::size_t step = k + 1; step-- > 0; on_values = true) {
    const Layer& layer = nodes_[step].layer();
    const Curve& curve = nodes_[step].curve();
    work_.spend(curve.cost * layer.outputs);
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
        if (std::isnan(slope)) slope = curve.line_slope(neuron.sum, c > 0);
        m = c * slope + multiplier;
        constant += curve.least_gap(neuron.sum, c, m);
      }
      constant += m * layer.bias[j] - std::abs(m) * neuron.rounding;
      size += (std::abs(c) + 2 * std::abs(m)) * neuron.size;
      used += m != 0;
    }
    line.constant += constant;
    line.size += size;

    work_.spend((used + 1) * layer.inputs);
    nodes_[step].pull_back(own, on_read);
    const std::vector<std::size_t>& reads = wiring_.reads(step);
    for (std::size_t i = 0; i < reads.size(); ++i) multiples[reads[i]] += on_read[i];
  }
  line.slopes.assign(multiples.data(), multiples.data() + inputs_.size());
  return line;
}

Line Bounds::line_under(const std::vector<double>& coefficients, const Hints& hints) {
  return substitute(nodes_.size() - 1, coefficients, true, hints);
}

void Bounds::tighten(std::size_t neuron, double sign, const Hints& hints) {
  const std::size_t k = node_of(neuron);
  std::vector<double> row(nodes_[k].layer().outputs);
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
    nodes_[step].pull_back<Vectors>(sums, playing, on_sums, space_.columns[step], on_values);
    const float* const bias = nodes_[step].layer().bias.data();
    const Neuron* const own = neurons(step);
    Lanes part{}, sizes{};
    for (std::size_t n = 0; n < playing; ++n) {
      const Lanes m = on_sums[n], m_size = (Lanes)((Bits)m & kAllButSign);
      part += m * static_cast<double>(bias[sums[n]]) - m_size * own[sums[n]].rounding;
      sizes += m_size * (2 * own[sums[n]].size);
    }

    // Every reader of the node before this one, or of the inputs, has now been passed.
    const std::size_t first = space_.first_live[step];
    const Workspace::Live* const live = space_.live.data() + first;
    const Neuron* const before = step > 0 ? neurons(step - 1) : nullptr;
    Lanes gaps{};
    playing = space_.first_live[step + 1] - first;
    for (std::size_t n = 0; n < playing; ++n) {
      const Lanes c = on_values[first + n], c_size = (Lanes)((Bits)c & kAllButSign);
      on_values[first + n] = Lanes{};
      // Halved first: c + |c| could overflow while the size stays finite.
      const Lanes positive = c * 0.5 + c_size * 0.5, negative = c - positive;
      sums[n] = live[n].index;
      if (step == 0) {
        gaps += positive * inputs_[n].low + negative * inputs_[n].high;
        sizes += c_size * largest_size(inputs_[n]);
      } else {
        gaps += positive * live[n].under_at + negative * live[n].over_at;
        sizes += c_size * (2 * before[live[n].index].size);
        on_sums[n] = positive * live[n].under + negative * live[n].over;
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

// Where a bend is inside a sum's range, a linear bound may do better than intervals.
void Bounds::bound_by_lines(std::size_t k) {
  const std::size_t width = nodes_[k].layer().outputs;
  const Curve& curve = nodes_[k].curve();
  Neuron* const own = &known_[first_neuron(k)];
  const std::vector<std::size_t>& reads = wiring_.reads(k);
  std::vector<Dense::Column>& columns = space_.columns[k];
  columns.resize(reads.size());
  std::size_t kept = 0;
  for (std::uint32_t i = 0; i < reads.size(); ++i) {
    columns[kept] = {i, space_.slots[reads[i]]};
    kept += columns[kept].slot != Workspace::kDead;
  }
  columns.resize(space_.live_columns[k] = kept);
  while (columns.size() % Dense::kBlock != 0) columns.push_back(columns.back());
  std::vector<std::size_t>& open = space_.open;
  open.clear();
  for (std::size_t j = 0; k > 0 && j < width; ++j) {
    if (curve.bends_inside(own[j].sum)) open.push_back(j);
  }
  std::size_t cost = 256, rows = Workspace::kLanes;
  for (std::size_t step = k + 1; step-- > 0;) {
    const std::size_t lives = space_.first_live[step + 1] - space_.first_live[step];
    cost += 4 * (rows + 16) * (std::max(lives, space_.live_columns[step]) + 8);
    rows = lives;
  }
  if (const std::size_t room = (space_.live.size() + Workspace::kLanes) * Workspace::kLanes;
      !open.empty() && space_.on_values.size() < room) {
    space_.in_play.resize(room / Workspace::kLanes);
    space_.on_sums.resize(room);
    space_.on_values.resize(room);
  }
  for (std::size_t start = 0; start < open.size(); start += Workspace::kLanes / 2) {
    work_.spend(cost);
    const std::size_t end = std::min(open.size(), start + Workspace::kLanes / 2);
    with_vectors([&](auto vectors) {
      using Vectors = decltype(vectors);
      constexpr std::size_t kSums = sizeof(typename Vectors::Lanes) / sizeof(double) / 2;
      for (std::size_t n = start; n < end; n += kSums) {
        bound_group<Vectors>(k, &open[n], std::min(end - n, kSums));
      }
    });
  }

  for (std::size_t j = 0; j < width; ++j) {
    const Interval& sum = own[j].sum;
    own[j].value = curve.image(sum);
    const bool is_dead = own[j].value.low == 0 && own[j].value.high == 0;
    space_.slots[wiring_.first(k) + j] =
        is_dead ? Workspace::kDead : static_cast<std::uint32_t>(space_.live.size());
    if (is_dead) continue;
    const double under = curve.line_slope(sum, true), over = curve.line_slope(sum, false);
    space_.live.push_back(
        {j, under, curve.least_gap(sum, 1, under), over, -curve.least_gap(sum, -1, -over)});
  }
  space_.first_live.push_back(space_.live.size());
}

}  // namespace ouro
