// What both ways of branching share.
#include "prover.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace search {

std::size_t Branch::bytes() const {
  return 256 + 16 * low.size() + sizeof(Neuron) * neurons.size() +
         4 * (prospect.guess.slope.size() + prospect.merit.size());
}

Prover::Prover(const Network& network, const ClaimTable& table, std::vector<bool> whole)
    : network_(network),
      table_(table),
      whole_(std::move(whole)),
      relaxation_(network),
      judge_(relaxation_, table),
      dual_(relaxation_),
      splitter_(relaxation_),
      attack_(network, table, whole_) {}

Fragment Prover::run(Branch branch, double seconds, std::size_t threads) {
  pause_ = after(turn_ = seconds);
  threads_ = std::max<std::size_t>(threads, 1);
  started_ = false;
  out_ = {};
  prove(std::move(branch));
  return std::move(out_);
}

Suspect Prover::attack(const Branch& branch, double seconds, unsigned seed) {
  const Clock::time_point end = after(seconds);
  Suspect worst;
  attack_.seed(seed * 7919 + 1);
  const std::size_t tries = 16 * branch.goal.size();
  for (std::size_t n = 0; n < tries && worst.margin >= 0 && Clock::now() < end; ++n) {
    const std::size_t clause = clause_of(branch, (n + seed) % branch.goal.size());
    // In few dimensions most of a box is flat or far off, so start from the best of several.
    Suspect start;
    for (int sample = 0; sample < (branch.by_neurons ? 1 : 32); ++sample) {
      Numbers point = attack_.anywhere(branch.low, branch.high);
      attack_.project(clause, branch.low, branch.high, point);
      attack_.probe(clause, point, start);
    }
    if (start.point.empty()) continue;
    attack_.descend(clause, branch.low, branch.high, start.point, 30, worst);
  }
  return worst;
}

// NOLINTNEXTLINE(misc-no-recursion): the depth is limited.
void Prover::prove(Branch branch) {
  if (std::exchange(started_, true) && (out_.suspect.margin < 0 || Clock::now() >= pause_)) {
    out_.gaps.push_back(
        {{out_.nodes.size(), out_.cuts.size(), out_.hints.size()}, std::move(branch)});
  } else if (!branch.by_neurons) {
    by_inputs(branch);
  } else if (branch.neurons.empty()) {
    begin_rounds(branch);
  } else if (branch.round) {
    go_on_with_round(branch);
  } else {
    by_neurons(branch);
  }
}

bool Prover::refresh(Branch& branch) {
  relaxation_.neurons().swap(branch.neurons);
  out_.nodes.push_back(kRefresh);
  return relaxation_.refresh(branch.low.data(), branch.high.data());
}

void Prover::write_attempt(const Attempt& attempt, bool hinted) {
  const Numbers& mixture = attempt.mixture;
  if (mixture.size() > 1) out_.hints.insert(out_.hints.end(), mixture.begin(), mixture.end());
  if (hinted) out_.write(attempt.hints);
}

// Keeps the better of `attempt` and what an ascent from `guess` reaches.
void Prover::improve(std::size_t clause, const Effort& effort, Guess& guess, Attempt& attempt) {
  Effort asked = effort;
  asked.enough = 1e-5 * std::abs(attempt.line.least);
  dual_.improve(table_.target(clause), asked, guess);
  trial_.mixture = guess.mixture;
  judge_.attempt(clause, &dual_.choice(guess), trial_);
  if (trial_.line.least > attempt.line.least) std::swap(attempt, trial_);
}

// Proves what it can of the goal, and writes that down. The rest stay in the goal, with their
// `attempts_`. Returns whether none is left.
bool Prover::close_clauses(Branch& branch, const Effort& effort, bool just_refreshed) {
  const std::size_t count = branch.goal.size();
  if (attempts_.size() < count) attempts_.resize(count);
  bool prepared = false, all = true, hinted = false;
  for (std::size_t k = 0; k < count; ++k) {
    Attempt& attempt = attempts_[k];
    judge_.attempt(clause_of(branch, k), attempt);
    if (attempt.line.least <= 0 && !network_.out_of_time()) {
      if (!std::exchange(prepared, true)) dual_.prepare();
      Guess guess{count == 1 ? branch.prospect.guess.slope : Floats(), attempt.mixture,
                  branch.prospect.guess.splits};
      improve(clause_of(branch, k), effort, guess, attempt);
      if (count == 1) branch.prospect.guess = std::move(guess);
    }
    all = all && attempt.line.least > 0;
    hinted = hinted || !attempt.hints.empty();
  }
  if (all) {
    const bool plain = just_refreshed && !hinted;
    if (plain) out_.nodes.pop_back();
    out_.nodes.push_back(plain ? kLeaf : kHintedLeaf);
    for (std::size_t k = 0; k < count; ++k) write_attempt(attempts_[k], !plain);
    out_.proved += branch.share;
    return true;
  }
  std::size_t left = 0;
  for (std::size_t k = 0; k < count; ++k) {
    if (attempts_[k].line.least > 0) {
      out_.nodes.insert(out_.nodes.end(),
                        {kCase, static_cast<std::int32_t>(branch.goal[k]), kHintedLeaf});
      write_attempt(attempts_[k], true);
    } else {
      std::swap(attempts_[left], attempts_[k]);
      branch.goal[left++] = branch.goal[k];
    }
  }
  branch.goal.resize(left);
  branch.margin = kInfinity;
  for (std::size_t k = 0; k < left; ++k)
    try_corner(branch, clause_of(branch, k), attempts_[k].line);
  return false;
}

void Prover::try_corner(Branch& branch, std::size_t clause, const Line& line) {
  Numbers corner(branch.low.size());
  for (std::size_t i = 0; i < corner.size(); ++i) {
    const double middle = (branch.low[i] + branch.high[i]) / 2;
    corner[i] = line.slope[i] > 0 ? branch.low[i] : (line.slope[i] < 0 ? branch.high[i] : middle);
  }
  attack_.project(clause, branch.low, branch.high, corner);
  branch.margin = std::min(branch.margin, attack_.probe(clause, corner, out_.suspect));
}

void Prover::give_up(Branch& branch) {
  if (!out_.stuck || branch.margin < out_.stuck->margin) out_.stuck = std::move(branch);
}

}  // namespace search
