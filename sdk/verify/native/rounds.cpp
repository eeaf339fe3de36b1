// The root of a proof by neurons. It tightens all open neurons, from the first to the last, in
// rounds that each take four times as many splits as the one before. They go on for as long as they
// promise to save more work than they cost. Work is counted and not timed, so that runs repeat.
#include <algorithm>
#include <atomic>
#include <cmath>
#include <functional>
#include <future>
#include <numeric>
#include <utility>

#include "prover.h"

namespace search {
namespace {

constexpr double kGrowth = 4, kFirstSplits = 8, kMostSplits = 8192;
constexpr std::size_t kFewInputs = 8, kSeveralInputs = 64;
constexpr double kLongerTurn = 8;  // Threads wait for each other at the end of a turn.
constexpr std::size_t kMostSteps = std::size_t{1} << 22;  // Of a round that has another after it.

// Nodes in a row, of which none reads another, such as those of a convolution.
struct Stage {
  std::size_t end = 0;    // The neuron after its last.
  std::size_t depth = 0;  // How many stages before it have open neurons.
  double share = 0;       // Of all weights, before it.
};

Stage stage_of(const Relaxation& relaxation, std::size_t neuron) {
  const Network& network = relaxation.network();
  Stage stage;
  double weights = 0, before = 0;
  bool is_open = false, is_past = false;
  for (std::size_t k = 0, first = 0; k < network.nodes.size(); ++k) {
    const Layer& layer = network.nodes[k];
    if (layer.origins.back() > first) {
      first = k;
      is_past = layer.first > neuron;
      stage.depth += !is_past && std::exchange(is_open, false);
      if (!is_past) before = weights;
    }
    weights += static_cast<double>(layer.inputs * layer.outputs);
    if (is_past) continue;
    stage.end = layer.first + layer.outputs;
    for (std::size_t own = layer.first; own < stage.end; ++own)
      is_open = is_open || relaxation.neurons()[own].gap > 0;
  }
  stage.share = before / weights;
  return stage;
}

// It is if a handful of them make nearly all that the line loses. And only their splits shrink the
// remainder of a product, so with one of those, several dozen are still few.
bool is_better_by_inputs(const Relaxation& relaxation, const Line& line) {
  std::size_t varying = 0;
  for (std::size_t i = 0; i < line.slope.size(); ++i) {
    varying += relaxation.width(i) > 0x1p-40 * std::max(-relaxation.low()[i], relaxation.high()[i]);
  }
  for (std::size_t neuron = 0; neuron < line.weight.size() && varying <= kSeveralInputs; ++neuron) {
    const Network& network = relaxation.network();
    const bool is_product = network.nodes[network.node_of(neuron)].is_product();
    if (is_product && line.weight[neuron] * relaxation.remainder(neuron) != 0) return true;
  }
  Numbers loss(std::max(relaxation.network().inputs(), kFewInputs));
  relaxation.score_inputs(line, loss.data());
  const double all = std::accumulate(loss.begin(), loss.end(), 0.0);
  if (!std::isfinite(all)) return false;
  std::nth_element(loss.begin(), loss.begin() + kFewInputs - 1, loss.end(), std::greater());
  return std::accumulate(loss.begin(), loss.begin() + kFewInputs, 0.0) > 0.9 * all;
}

}  // namespace

// Goes on in one stage, on all threads, until that or the turn ends.
void Prover::tighten(Branch& branch) {
  Round& round = *branch.round;
  const Stage stage = stage_of(relaxation_, round.next);
  // What an early range loses is passed on, and grows with each stage.
  const double splits = round.splits * std::pow(0.5, static_cast<double>(stage.depth) - 1);
  const std::size_t together = splits < 32 ? 16 : 1;
  std::vector<Tightening> all;
  for (std::size_t neuron = round.next; neuron < stage.end && stage.depth > 0; ++neuron) {
    if (relaxation_.neurons()[neuron].gap == 0) continue;
    if (all.empty() || all.back().neurons.size() == together) all.emplace_back();
    all.back().neurons.push_back(neuron);
  }
  const std::size_t threads = std::min(threads_, all.size());
  while (tighteners_.size() < threads) tighteners_.push_back(std::make_unique<Tightener>(network_));
  const Clock::time_point pause = after(kLongerTurn * turn_);
  std::atomic<std::size_t> taken = 0;
  const auto work = [&](std::size_t thread) {
    tighteners_[thread]->enter(branch.low, branch.high, relaxation_.neurons());
    for (std::size_t n = taken++; n < all.size(); n = taken++) {
      tighteners_[thread]->tighten(all[n], splits);
      if (Clock::now() >= pause) break;
    }
  };
  std::vector<std::future<void>> others;
  for (std::size_t thread = 1; thread < threads; ++thread)
    others.push_back(std::async(std::launch::async, work, thread));
  if (threads > 0) work(0);
  for (std::future<void>& other : others) other.get();

  round.next = taken < all.size() ? all[taken].neurons[0] : stage.end;
  all.resize(std::min<std::size_t>(taken, all.size()));
  for (const Tightening& some : all) {
    out_.write(some.steps);
    round.steps += some.steps.nodes.size();
    round.work += stage.share * static_cast<double>(2 * some.splits + some.neurons.size()) / 2;
    for (std::size_t n = 0; n < some.neurons.size(); ++n) {
      relaxation_.keep_side(some.neurons[n], false, some.ranges[n].low);
      relaxation_.keep_side(some.neurons[n], true, some.ranges[n].high);
    }
  }
}

// After a round, from the clause that is furthest from proved. A small tree shows how fast splits
// alone raise its bound, which is about evenly in the logarithm of their number.
bool Prover::is_worth_another(const Branch& branch, std::size_t worst) {
  const Round& round = *branch.round;
  const double least = attempts_[worst].line.least, gain = least - round.least_before;
  const Target target = table_.target(clause_of(branch, worst));
  if (round.work == 0 || round.splits >= kMostSplits || round.steps > kMostSteps) return false;
  // Outside lanes the trees cost too much, and splits gain little on a smooth curve.
  if (!splitter_.ascents().in_lanes({target.rows, target.bounds, 1})) return false;
  if (round.splits > 0 && gain > -least) return true;
  Trial root{target, {{}, attempts_[worst].mixture, {}}};
  splitter_.ascents().improve(&root, 1, {50, 0.5F, 0});
  Tree tree(splitter_, root);
  const double splits = std::clamp(round.work / 4, 16.0, 1024.0);
  tree.grow(static_cast<std::size_t>(splits / kGrowth), 0, network_);
  const double sooner = tree.least();
  tree.grow(static_cast<std::size_t>(splits), 0, network_);
  const double pace = std::max(tree.least() - sooner, kTiny);
  const double needed = splits * std::pow(kGrowth, std::min(-tree.least() / pace, 32.0));
  const double saved = needed * (1 - std::pow(kGrowth, -gain / pace));
  return tree.least() <= 0 && saved > kGrowth * round.work;
}

// NOLINTBEGIN(misc-no-recursion): the depth is limited.
void Prover::begin_rounds(Branch& branch) {
  if (!refresh(branch)) {
    out_.nodes.pop_back();
    branch.by_neurons = false;
    branch.neurons.clear();
    return by_inputs(branch);
  }
  if (close_clauses(branch, {20, 0.5F, 0, true}, true)) return;
  branch.neurons = relaxation_.neurons();
  if (branch.may_choose && is_better_by_inputs(relaxation_, attempts_[0].line)) {
    branch.by_neurons = false;
    return prove(std::move(branch));
  }
  branch.round = Round{};
  ++branch.depth;
  prove(std::move(branch));
}

void Prover::go_on_with_round(Branch& branch) {
  Round& round = *branch.round;
  if (round.next < network_.neurons()) {
    relaxation_.neurons().swap(branch.neurons);
    relaxation_.move_to(branch.low.data(), branch.high.data());
    while (round.next < network_.neurons()) {
      tighten(branch);
      if (Clock::now() >= pause_) break;
    }
    relaxation_.neurons().swap(branch.neurons);
    return prove(std::move(branch));
  }
  if (!refresh(branch)) return give_up(branch);  // The rounding terms shrink with the ranges.
  if (close_clauses(branch, {50, 0.5F}, true)) return;
  branch.neurons = relaxation_.neurons();
  std::size_t worst = 0;
  for (std::size_t k = 0; k < branch.goal.size(); ++k) {
    if (attempts_[k].line.least < attempts_[worst].line.least) worst = k;
  }
  if (is_worth_another(branch, worst)) {
    round = {std::max(kGrowth * round.splits, kFirstSplits), attempts_[worst].line.least};
    return prove(std::move(branch));
  }
  branch.round.reset();
  branch.share /= static_cast<double>(branch.goal.size());
  // Each clause gets a tree of its own. The last needs no case, as it is all that is left.
  for (const std::size_t clause : branch.goal) {
    if (clause != branch.goal.back())
      out_.nodes.insert(out_.nodes.end(), {kCase, static_cast<std::int32_t>(clause)});
    Branch one = branch;
    one.goal = {clause};
    prove(std::move(one));
  }
}
// NOLINTEND(misc-no-recursion)

}  // namespace search
