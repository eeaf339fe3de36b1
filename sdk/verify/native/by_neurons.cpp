// Branching on neurons, for networks with many inputs. The ranges of the sums are tightened at the
// root; below it, each split acts through a multiplier in the claim's bound.
#include <algorithm>
#include <cmath>
#include <utility>

#include "prover.h"

namespace search {
namespace {

constexpr int kTopLevels = 6;  // Where a good choice saves most, more neurons are tried.

}  // namespace

bool Prover::close_leaf(std::size_t clause, const Guess& guess) {
  Attempt& attempt = attempts_[0];
  attempt.mixture = guess.mixture;
  judge_.attempt(clause, &splitter_.ascents().choice(table_.target(clause), guess), attempt);
  return attempt.line.least > 0;
}

// After the splitter has chosen the neuron at `lower`. Where it proved one side of another neuron,
// that becomes a leaf, and both parts of the chosen split keep to the other side.
void Prover::keep_to_open_sides(std::size_t clause, const std::vector<NeuronSplit>& offers,
                                std::size_t lower) {
  std::vector<Trial>& trials = splitter_.trials();
  if (trials[lower].value + trials[lower + 1].value > 0) return;  // They are nearly done.
  for (std::size_t n = 0; n < offers.size(); ++n) {
    if (n / 2 == lower / 2 || !(trials[n].value > 0)) continue;
    if (const Restriction part(relaxation_, {offers[n]}); !close_leaf(clause, trials[n].guess))
      continue;
    const NeuronSplit& open = offers[n ^ 1];
    out_.cut_off(open.neuron, open.sign > 0, open.cut);
    out_.nodes.push_back(kHintedLeaf);
    write_attempt(attempts_[0], true);
    relaxation_.keep_side(open.neuron, open.sign > 0, open.cut);
    for (const std::size_t side : {lower, lower + 1}) {
      trials[side].guess.splits.push_back(open);
      trials[side].loss[open.neuron] = 0;
    }
    n |= 1;
  }
}

// NOLINTBEGIN(misc-no-recursion): the depth is limited.
void Prover::by_neurons(Branch& branch) {
  relaxation_.neurons().swap(branch.neurons);
  relaxation_.move_to(branch.low.data(), branch.high.data());
  if (attempts_.empty()) attempts_.resize(1);
  const std::size_t clause = clause_of(branch, 0),
                    tried = branch.depth < kTopLevels ? 4 * kOffers : kOffers;
  const Target target = table_.target(clause);
  Prospect& prospect = branch.prospect;
  if (prospect.guess.splits.empty()) {
    Trial trial{target, prospect.guess};
    splitter_.ascents().improve(&trial, 1, {50, 0.5F, 1e-6});
    prospect = splitter_.prospect_of(trial, tried);
  }
  if (close_leaf(clause, prospect.guess)) {
    out_.nodes.push_back(kHintedLeaf);
    out_.proved += branch.share;
    return write_attempt(attempts_[0], true);
  }
  branch.margin = kInfinity;
  try_corner(branch, clause, attempts_[0].line);
  // Many splits for each input leave a sliver of the box, of which the root's ranges say little.
  const bool is_sliver = prospect.guess.splits.size() >= 4 * network_.inputs();
  if (prospect.offers.empty() || is_sliver || branch.depth >= kMaxDepth / 2) {
    branch.neurons = relaxation_.neurons();
    branch.by_neurons = false;
    return prove(std::move(branch));
  }

  const std::size_t lower = splitter_.split(target, prospect, {8, 0.25F, 1e-6});
  std::vector<Trial>& trials = splitter_.trials();
  keep_to_open_sides(clause, prospect.offers, lower);
  const NeuronSplit split = prospect.offers[lower];
  out_.split_neuron(split.neuron, split.cut);
  ++branch.depth;
  branch.share /= 2;
  const Floats merit = std::exchange(prospect, {}).merit;
  branch.neurons.clear();
  std::array<Branch, 2> parts{branch, branch};
  for (std::size_t side = 0; side < 2; ++side) {
    const Restriction part(relaxation_, {{split.neuron, side == 0 ? 1.0F : -1.0F, split.cut}});
    parts[side].neurons = relaxation_.neurons();
    parts[side].prospect = splitter_.prospect_of(trials[lower + side], tried, merit);
  }
  for (Branch& part : parts) prove(std::move(part));
}
// NOLINTEND(misc-no-recursion)

}  // namespace search
