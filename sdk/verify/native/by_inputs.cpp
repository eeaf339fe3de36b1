// Branching on inputs, for networks with few of them. Every split tightens every neuron.
#include <algorithm>
#include <cmath>
#include <utility>

#include "prover.h"

namespace search {

// NOLINTBEGIN(misc-no-recursion): the depth is limited.
void Prover::by_inputs(Branch& branch) {
  const std::size_t inputs = network_.inputs();
  Numbers gain(inputs);
  const bool had_bounds = !branch.neurons.empty();
  if (!refresh(branch)) {  // The parts of the box may each exclude overflow.
    out_.nodes.pop_back();
    if (had_bounds || network_.out_of_time() ||
        !Relaxation(network_).enter(branch.low.data(), branch.low.data())) {
      return give_up(branch);
    }
    branch.neurons.clear();
    return split_input(branch, gain);
  }
  const Neurons& neurons = relaxation_.neurons();
  if (std::any_of(neurons.begin(), neurons.end(), [](const Neuron& n) { return n.low > n.high; })) {
    out_.nodes.back() = kLeaf;  // No point of the box is on the right side of every split neuron.
    for (std::size_t k = 0; k < branch.goal.size(); ++k) {
      write_attempt({{}, Numbers(table_.target(clause_of(branch, k)).count), {}}, false);
    }
    out_.proved += branch.share;
    return;
  }
  const Effort effort =
      branch.prospect.guess.splits.empty() ? Effort{8, 0.5F, 0, true} : Effort{40, 0.1F};
  if (close_clauses(branch, effort, true)) return;

  std::size_t worst = 0;
  for (std::size_t k = 0; k < branch.goal.size(); ++k) {
    if (attempts_[k].line.least < attempts_[worst].line.least) worst = k;
  }
  std::swap(attempts_[0], attempts_[worst]);
  const Line& line = attempts_[0].line;
  relaxation_.score_inputs(line, gain.data());
  double loose = 0;
  for (std::size_t i = 0; i < inputs; ++i) {
    const double along = std::abs(line.slope[i]) * relaxation_.width(i);
    loose += gain[i] + along;
    gain[i] += 0.01 * along;
  }
  if (!network_.tops.empty()) score_sides(clause_of(branch, worst), gain);
  branch.neurons.swap(relaxation_.neurons());

  // The line is as good as rounding allows. If not even the middle can be proved, nothing can.
  if (loose <= line.noise / 4 && line.least >= -2.5 * line.noise && hopeless(branch, worst)) {
    return give_up(branch);
  }
  if (branch.goal.size() == 1 && trim(branch, gain)) return;
  split_input(branch, gain);
}

// A multiplier flattens the line along the inputs that a side names, though a cut there may gain.
void Prover::score_sides(std::size_t clause, Numbers& gain) const {
  const Target target = table_.target(clause);
  for (std::size_t n = 0; n < target.count; ++n) {
    const double* const row = &table_.rows[(table_.clause_start[clause] + n) * gain.size()];
    const double weight = target.is_side(n) ? attempts_[0].mixture[n] : 0;
    for (std::size_t i = 0; i < gain.size(); ++i) {
      gain[i] += 0.01 * weight * std::abs(row[i]) * relaxation_.width(i);
    }
  }
}

// Where the line is above 0 whatever the other inputs are, the clause is already proved. Cuts off
// the largest such slice as a leaf, if it is worth that, and goes on with the rest.
bool Prover::trim(Branch& branch, Numbers& gain) {
  const Attempt attempt = attempts_[0];
  const Line& line = attempt.line;
  std::size_t best = gain.size();
  double kept = 0.8;  // The share of the width that stays open.
  for (std::size_t i = 0; i < gain.size(); ++i) {
    const double needed = 0.002 - line.least / (std::abs(line.slope[i]) * relaxation_.width(i));
    const bool is_smooth = !whole_[i] && !network_.has_gap(i, branch.low[i], branch.high[i]);
    if (needed < kept && is_smooth && can_split(branch, i)) {
      kept = needed;
      best = i;
    }
  }
  if (best == gain.size() || branch.depth >= kMaxDepth - 64) return false;
  kept = std::max(kept, 0.05);
  const bool rises = line.slope[best] > 0;
  const double width = branch.high[best] - branch.low[best];
  const double cut = rises ? branch.low[best] + kept * width : branch.high[best] - kept * width;
  Numbers low = branch.low, high = branch.high;
  (rises ? low : high)[best] = cut;
  Numbers from(low.size()), to(low.size());
  network_.centre_box(low.data(), high.data(), from.data(), to.data());
  const double moved =
      rises ? from[best] - relaxation_.low()[best] : relaxation_.high()[best] - to[best];
  if (!(line.least + 0.999 * moved * std::abs(line.slope[best]) > 0)) return false;
  if (!(branch.low[best] < cut && cut < branch.high[best])) return false;

  const auto write_leaf = [&] {
    out_.nodes.push_back(kHintedLeaf);
    write_attempt(attempt, true);
  };
  out_.nodes.push_back(static_cast<std::int32_t>(best));
  out_.cuts.push_back(cut);
  out_.proved += branch.share * (1 - kept);
  branch.share *= kept;
  ++branch.depth;
  (rises ? branch.high : branch.low)[best] = cut;
  gain[best] *= kept;
  if (!rises) write_leaf();
  if (kept < 0.5) {  // As good as a split.
    prove(std::move(branch));
  } else {
    split_input(branch, gain);
  }
  if (rises) write_leaf();
  return true;
}

void Prover::split_input(Branch& branch, const Numbers& gain) {
  std::size_t best = gain.size();
  const auto promise = [&](std::size_t i) {
    return std::pair(gain[i], branch.high[i] - branch.low[i]);
  };
  for (std::size_t i = 0; i < gain.size(); ++i) {
    if (can_split(branch, i) && (best == gain.size() || promise(i) > promise(best))) best = i;
  }
  if (best == gain.size() || branch.depth >= kMaxDepth - 1) return give_up(branch);
  const double middle = (branch.low[best] + branch.high[best]) / 2;
  const bool has_gap = network_.has_gap(best, branch.low[best], branch.high[best]);
  const double cut = has_gap ? network_.tops[best] : (whole_[best] ? std::floor(middle) : middle);
  out_.nodes.push_back(static_cast<std::int32_t>(best));
  out_.cuts.push_back(cut);
  ++branch.depth;
  branch.share /= 2;
  Branch lower = branch;
  lower.high[best] = cut;
  branch.low[best] = has_gap ? branch.high[best] : (whole_[best] ? cut + 1 : cut);
  prove(std::move(lower));
  prove(std::move(branch));
}
// NOLINTEND(misc-no-recursion)

bool Prover::can_split(const Branch& branch, std::size_t input) const {
  const double low = branch.low[input], high = branch.high[input];
  if (!network_.grids.empty()) {
    const Grid& grid = network_.grids[input];  // A cut between two steps is in both parts.
    if (!(grid.seen(high) - grid.seen(low) > (whole_[input] ? 0 : grid.step()))) return false;
  } else if (!network_.rounds) {
    return high - low > (whole_[input] ? 0 : 1e-14 * std::max(-low, high) + 1e-200);
  }
  const auto first = static_cast<float>(low), last = static_cast<float>(high);
  return (whole_[input] ? first : std::nextafter(first, last)) < last;
}

bool Prover::hopeless(const Branch& branch, std::size_t k) {
  Numbers middle(branch.low.size());
  for (std::size_t i = 0; i < middle.size(); ++i) {
    middle[i] = (branch.low[i] + branch.high[i]) / 2;
    if (whole_[i]) middle[i] = std::floor(middle[i]);
  }
  Relaxation point(network_);
  if (!point.enter(middle.data(), middle.data())) return true;
  ClaimJudge(point, table_).attempt(clause_of(branch, k), trial_);
  return trial_.line.least <= 0;
}

}  // namespace search
