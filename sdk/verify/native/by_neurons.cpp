// Branching on neurons, for networks with many inputs. The ranges of the sums are made as tight as
// they can be at the root; below it, each split acts through a multiplier in the claim's bound.
#include <algorithm>
#include <cmath>
#include <utility>

#include "prover.h"

namespace search {
namespace {

void keep_side(Relaxation& relaxation, std::size_t neuron, bool below, double cut) {
  if (below) return relaxation.restrict_sum(neuron, kMinusInfinity, cut);
  relaxation.restrict_sum(neuron, cut, kInfinity);
}

}  // namespace

// Layer by layer, so that each gains from the ones before it.
void Prover::tighten() {
  const Neurons& neurons = relaxation_.neurons();
  const double zero = 0;
  Line line;
  Hints hints;
  for (std::size_t k = 1; k < network_.nodes.size(); ++k) {
    const Layer& layer = network_.nodes[k];
    dual_.prepare();
    Numbers row(layer.outputs);
    for (std::size_t j = 0; j < layer.outputs && !network_.out_of_time(); ++j) {
      const Neuron& at = neurons[layer.first + j];
      const bool high_is_nearer =
          at.high < -at.low;  // It may settle the neuron, and save the other.
      for (const bool high : {high_is_nearer, !high_is_nearer}) {
        if (at.gap == 0) break;
        const double range = at.high - at.low;
        row[j] = high ? -1 : 1;
        Guess guess;
        const double enough =
            layer.activation.clips() || layer.activation.curves() ? kInfinity : 1e-4 * range;
        dual_.improve({row.data(), &zero, 1, k}, {12, 0.5F, enough}, guess);
        relaxation_.bound(row.data(), line, &dual_.choice(guess), &hints, k);
        row[j] = 0;
        if (!(line.least - (high ? -at.high : at.low) > 1e-3 * range)) continue;
        const auto end = static_cast<std::int32_t>(2 * (layer.first + j) + high);
        out_.nodes.insert(out_.nodes.end(), {kTighten, end});
        write_hints(hints);
        keep_side(relaxation_, layer.first + j, high, high ? -line.least : line.least);
      }
    }
  }
}

// NOLINTBEGIN(misc-no-recursion): the depth is limited.
void Prover::prepare_for_neurons(Branch& branch) {
  if (!refresh(branch)) {
    out_.nodes.pop_back();
    branch.by_neurons = false;
    branch.neurons.clear();
    return by_inputs(branch);
  }
  if (close_clauses(branch, {20, 0.5F, 0, true}, true)) return;
  tighten();
  if (close_clauses(branch, {50, 0.5F}, false)) return;
  branch.neurons = relaxation_.neurons();
  branch.share /= static_cast<double>(branch.goal.size());
  ++branch.depth;
  // Each clause gets a tree of its own. The last needs no case, as it is all that is left.
  for (const std::size_t clause : branch.goal) {
    if (clause != branch.goal.back())
      out_.nodes.insert(out_.nodes.end(), {kCase, static_cast<std::int32_t>(clause)});
    Branch one = branch;
    one.goal = {clause};
    prove(std::move(one));
  }
}

void Prover::by_neurons(Branch& branch) {
  relaxation_.neurons().swap(branch.neurons);
  relaxation_.move_to(branch.low.data(), branch.high.data());
  if (attempts_.empty()) attempts_.resize(1);
  Attempt& attempt = attempts_[0];
  const std::size_t clause = clause_of(branch, 0);
  dual_.prepare();
  const Effort effort =
      branch.guess.splits.empty() ? Effort{50, 0.5F, 1e-6} : Effort{12, 0.15F, 1e-6};
  dual_.improve(table_.target(clause), effort, branch.guess);
  attempt.mixture = branch.guess.mixture;
  judge_.attempt(clause, &dual_.choice(branch.guess), attempt);
  if (attempt.line.least > 0) {
    out_.nodes.push_back(kHintedLeaf);
    out_.proved += branch.share;
    return write_attempt(attempt, true);
  }
  branch.margin = kInfinity;
  try_corner(branch, clause, attempt.line);

  std::array<Guess, 2> guesses;
  const std::optional<std::size_t> neuron = choose_neuron(branch, guesses);
  if (!neuron || branch.depth >= kMaxDepth / 2) {  // Only the inputs are left to split.
    branch.neurons = relaxation_.neurons();
    branch.by_neurons = false;
    return prove(std::move(branch));
  }
  const Neuron whole = relaxation_.neurons()[*neuron];
  const double cut = guesses[0].splits.back().cut;
  out_.nodes.insert(out_.nodes.end(), {kSplitNeuron, static_cast<std::int32_t>(*neuron)});
  out_.cuts.push_back(cut);
  ++branch.depth;
  branch.share /= 2;
  std::array<Branch, 2> parts;
  for (std::size_t side = 0; side < 2; ++side) {
    parts[side] = branch;
    keep_side(relaxation_, *neuron, side == 0, cut);
    parts[side].neurons = relaxation_.neurons();
    parts[side].guess = std::move(guesses[side]);
    relaxation_.neurons()[*neuron] = whole;
  }
  for (Branch& part : parts) prove(std::move(part));
}
// NOLINTEND(misc-no-recursion)

// Tries the few neurons whose lines lose most, with a short ascent on each side of each.
std::optional<std::size_t> Prover::choose_neuron(const Branch& branch,
                                                 std::array<Guess, 2>& guesses) {
  const Line& line = attempts_[0].line;
  Neurons& neurons = relaxation_.neurons();
  std::vector<std::pair<double, std::size_t>> ranked;
  for (std::size_t neuron = 0; neuron < network_.neurons(); ++neuron) {
    const double c = line.weight[neuron];
    const bool curves = network_.nodes[network_.node_of(neuron)].activation.curves();
    // A smooth neuron could be halved for ever, but with few inputs those gain more.
    if (curves && branch.guess.splits.size() >= network_.inputs()) continue;
    if (neurons[neuron].gap > (curves ? 1e-7 : 0))
      ranked.emplace_back(-neurons[neuron].gap * (c < 0 || curves ? std::abs(c) : 0.2 * c), neuron);
  }
  const std::size_t tries = std::min<std::size_t>(ranked.size(), 8);
  std::partial_sort(ranked.data(), ranked.data() + tries, ranked.data() + ranked.size());

  const Target target = table_.target(clause_of(branch, 0));
  const double needed = -line.least + kTiny;
  std::optional<std::size_t> best;
  double best_score = -kInfinity;
  for (std::size_t n = 0; n < tries; ++n) {
    const std::size_t neuron = ranked[n].second;
    const Neuron whole = neurons[neuron];
    const Activation& act = network_.nodes[network_.node_of(neuron)].activation;
    const double cut = act.curves() ? (whole.low + whole.high) / 2 : act.first_bend(whole.low);
    std::array<Guess, 2> trials{branch.guess, branch.guess};
    double score = 1;
    for (std::size_t side = 0; side < 2 && (side == 0 || score > best_score); ++side) {
      // The multiplier starts where the bound goes through the neuron as it did before.
      const float sign = side == 0 ? 1 : -1;
      const double c = line.weight[neuron], own = branch.guess.slope[neuron];
      const double before = c * (c > 0 && own >= 0 ? own : whole.over);
      keep_side(relaxation_, neuron, side == 0, cut);
      const double start =
          act.curves() ? 0 : std::max(sign * (before - c * neurons[neuron].over), 0.0);
      trials[side].splits.push_back(
          {neuron, sign, static_cast<float>(cut), static_cast<float>(start)});
      dual_.prepare(neuron);
      const double value = dual_.improve(target, {1, 0.2F, 1e-6}, trials[side]);
      score *= std::clamp((value + needed) / needed, 0.05, 1.0);
      neurons[neuron] = whole;
    }
    dual_.prepare(neuron);
    if (score > best_score || !best) {
      best_score = score;
      best = neuron;
      guesses = std::move(trials);
    }
  }
  return best;
}

}  // namespace search
