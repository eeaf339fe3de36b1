#include "tightening.h"

#include <algorithm>
#include <cmath>

namespace search {

void Tightener::enter(const Numbers& low, const Numbers& high, const Neurons& neurons) {
  relaxation_.neurons() = neurons;
  relaxation_.move_to(low.data(), high.data());
}

// The end that is nearer to 0 goes first. It may settle the neuron, and save the other.
void Tightener::tighten(Tightening& some, double splits) {
  for (const bool nearer : {true, false}) tighten_ends(some, nearer, splits);
  for (const std::size_t neuron : some.neurons) {
    some.ranges.push_back({relaxation_.neurons()[neuron].low, relaxation_.neurons()[neuron].high});
  }
}

void Tightener::tighten_ends(Tightening& some, bool nearer, double splits) {
  const Network& network = relaxation_.network();
  const double zero = 0;
  double enough = 1e-5;  // Once a ReLU keeps to one side of 0, its range matters little.
  Rows neurons;
  std::vector<Numbers> rows;
  std::vector<Trial> trials;
  for (const std::size_t neuron : some.neurons) {
    const Neuron& at = relaxation_.neurons()[neuron];
    if (at.gap == 0) continue;
    const std::size_t k = network.node_of(neuron);
    const Layer& layer = network.nodes[k];
    if (layer.activation.clips() || layer.activation.curves()) enough = kInfinity;
    neurons.push_back(neuron);
    rows.emplace_back(layer.outputs)[neuron - layer.first] = (at.high < -at.low) == nearer ? -1 : 1;
    trials.push_back({{rows.back().data(), &zero, 1, k}, {}});
  }
  splitter_.ascents().improve(trials.data(), trials.size(), {16, 0.5F, enough});
  for (std::size_t n = 0; n < trials.size() && !network.out_of_time(); ++n) {
    const Neuron& at = relaxation_.neurons()[neurons[n]];
    const bool high = (at.high < -at.low) == nearer;
    const double known = high ? -at.high : at.low, range = at.high - at.low;
    // Moving this end lowers the chord by the square of the share of the range beyond 0.
    const double beyond = std::clamp(1 + known / range, 0.0, 1.0);
    Tree tree(splitter_, trials[n]);
    tree.grow(static_cast<std::size_t>(2 * splits * beyond * beyond), enough, network);
    some.splits += tree.twigs().size() / 2;
    if (!(tree.least() - known > 1e-3 * range)) continue;

    Steps steps;
    const double least = write(tree, 0, trials[n].target, neurons[n], steps);
    if (!(least > known && least < known + range)) continue;
    some.steps.cut_off(neurons[n], high, high ? -least : least);
    some.steps.write(steps);
    relaxation_.keep_side(neurons[n], high, high ? -least : least);
  }
}

// Returns a number that is below the bound of every leaf. A multiplier on the neuron itself makes
// that bound show that no point of the leaf is beyond the number.
// NOLINTNEXTLINE(misc-no-recursion): the depth is limited.
double Tightener::write(const Tree& tree, std::size_t twig, const Target& target,
                        std::size_t neuron, Steps& steps) {
  const auto& [prospect, split, lower] = tree.twigs()[twig];
  if (lower != 0) {
    steps.split_neuron(split.neuron, split.cut);
    const double first = write(tree, lower, target, neuron, steps);
    return std::min(first, write(tree, lower + 1, target, neuron, steps));
  }
  const Restriction part(relaxation_, prospect.guess.splits);
  const Choice& choice = splitter_.ascents().choice(target, prospect.guess);
  relaxation_.bound(target.rows, line_, &choice, &hints_, target.sums_of);
  const double sign = target.rows[neuron - relaxation_.network().nodes[target.sums_of].first];
  hints_.emplace_back(static_cast<std::int32_t>(neuron), static_cast<float>(sign));
  steps.nodes.push_back(kEmptyLeaf);
  steps.write(hints_);
  return line_.least;
}

}  // namespace search
