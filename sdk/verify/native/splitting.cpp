#include "splitting.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace search {
namespace {

constexpr float kUntried = 2.5F;  // A high merit, so that each neuron soon gets a try.

}  // namespace

Prospect Splitter::prospect_of(Trial& trial, std::size_t neurons, const Floats& merit) {
  std::vector<std::pair<float, std::size_t>> ranked;
  for (std::size_t neuron = 0; neuron < trial.loss.size(); ++neuron) {
    const float loss = trial.loss[neuron];
    if (loss > 0) ranked.emplace_back(-loss * (merit.empty() ? 1 : merit[neuron]), neuron);
  }
  neurons = std::min(ranked.size(), neurons);
  std::partial_sort(ranked.data(), ranked.data() + neurons, ranked.data() + ranked.size());

  Prospect made{std::move(trial.guess), trial.value, {}, {}, merit};
  const Restriction part(relaxation_, made.guess.splits);
  const Network& network = relaxation_.network();
  for (std::size_t n = 0; n < neurons; ++n) {
    const std::size_t neuron = ranked[n].second;
    made.losses.push_back(trial.loss[neuron]);
    const Neuron& at = relaxation_.neurons()[neuron];
    const Activation& act = network.nodes[network.node_of(neuron)].activation;
    const double cut = act.curves() ? (at.low + at.high) / 2 : act.first_bend(at.low);
    // The multiplier starts where the bound goes through the neuron as it did before.
    const double c = trial.weight[neuron], own = made.guess.slope[neuron];
    const double before = c * (c > 0 && own >= 0 ? own : at.over);
    for (const float sign : {1.0F, -1.0F}) {
      const double after =
          sign > 0 ? act.steady_slope(at.low, cut) : act.steady_slope(cut, at.high);
      const double start = act.curves() ? 0 : std::max(sign * (before - c * after), 0.0);
      made.offers.push_back({neuron, sign, static_cast<float>(cut), static_cast<float>(start)});
    }
  }
  return made;
}

std::size_t Splitter::split(const Target& target, Prospect& whole, const Effort& effort) {
  const std::size_t count = whole.offers.size();
  if (trials_.size() < count) trials_.resize(count);
  for (std::size_t n = 0; n < count; ++n) {
    trials_[n].target = target;
    trials_[n].guess = whole.guess;
    trials_[n].guess.splits.push_back(whole.offers[n]);
  }
  ascents_.improve(trials_.data(), count, effort);

  double start = whole.value, most = kMinusInfinity;
  for (std::size_t n = 0; n < count; ++n) {
    start = std::min(start, trials_[n].value);
    most = std::max(most, std::min(trials_[n].value, effort.enough));
  }
  const auto gain = [&](std::size_t n) {
    return std::min(trials_[n].value, effort.enough) - start + 0.05 * (most - start);
  };
  std::size_t best = 0;
  double gains = kTiny, losses = 0;
  for (std::size_t n = 0; n < count; n += 2) {
    if (gain(n) * gain(n + 1) > gain(best) * gain(best + 1)) best = n;
    gains += std::sqrt(gain(n) * gain(n + 1));
    losses += whole.losses[n / 2];
  }
  whole.merit.resize(relaxation_.network().neurons(), kUntried);
  for (std::size_t n = 0; n < count; n += 2) {
    const double found = std::sqrt(gain(n) * gain(n + 1)) / gains * losses / whole.losses[n / 2];
    float& merit = whole.merit[whole.offers[n].neuron];
    if (found < 1e6) merit = static_cast<float>(found);
  }
  return best;
}

}  // namespace search
