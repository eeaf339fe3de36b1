#include "rates/brancher.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace search::rates {
namespace {

constexpr int kMostDepth = 400;

double cut_of(const Activation& act, const Neuron& at) {
  return act.curves() ? (at.low + at.high) / 2 : act.first_bend(at.low);
}

}  // namespace

Brancher::Brancher(const Task& task)
    : task_(task),
      relaxation_(*task.layout.network),
      bound_(task.layout, relaxation_, task.factors),
      ascent_(task.layout, relaxation_, bound_, task.scale),
      narrower_(task.layout, relaxation_) {}

Outcome Brancher::take(Branch branch, double goal) {
  Outcome outcome;
  relaxation_.neurons() = branch.neurons;
  relaxation_.move_to(branch.low.data(), branch.high.data());
  if (branch.box_is_new) {
    outcome.steps.nodes.push_back(kRefresh);
    outcome.is_stuck = !relaxation_.refresh(branch.low.data(), branch.high.data());
  }
  if (outcome.is_stuck || closes(branch, goal, outcome)) return outcome;
  outcome.point = ascent_.point();
  outcome.rate = bound_.least_at(outcome.point);
  split(branch, outcome);
  return outcome;
}

bool Brancher::closes(Branch& branch, double goal, Outcome& outcome) {
  const auto attempt = [&](int steps) {
    bound_.enter(branch.move);
    const double near = 1e-6 * task_.scale;  // Where slack may be all that is in the way.
    if (std::abs(bound_.rate_of_output().low - goal) < near && bound_.least_exactly() >= goal) {
      outcome.steps.nodes.push_back(kLeaf);
      return true;
    }
    if (branch.starts.empty()) branch.starts = ascent_.first_starts();
    const double least = ascent_.improve(branch.sides, branch.starts, goal, steps);
    branch.shortfall = (goal - least) / task_.scale;
    if (least >= goal) write_leaf(outcome.steps);
    return least >= goal;
  };
  // Narrowing is most of the time and of the certificate, so it is left to branches that need it.
  const bool narrows = !task_.by_inputs && branch.since_narrowed >= 2;
  const int steps = branch.depth == 0 ? 200 : (task_.by_inputs ? 35 : 100);
  const bool may_close = branch.depth == 0 || branch.shortfall < 0.1;
  if ((!narrows || may_close) && attempt(steps)) return true;
  const auto is_empty = [&] {
    if (narrower_.narrow(branch.sides, branch.starts, outcome.steps)) return false;
    outcome.steps.nodes.push_back(kLeaf);
    return true;
  };
  if (narrows && branch.shortfall >= 0.01) {
    branch.since_narrowed = 0;
    if (is_empty() || attempt(steps)) return true;
  }
  const Neurons& neurons = relaxation_.neurons();
  return std::none_of(neurons.begin(), neurons.end(),
                      [](const Neuron& at) { return at.gap > 0; }) &&
         is_empty();
}

void Brancher::write_leaf(Steps& steps) const {
  std::vector<std::int32_t>& nodes = steps.nodes;
  const Multiples& hints = ascent_.hints();
  nodes.insert(nodes.end(),
               {kHintedLeaf, static_cast<std::int32_t>(task_.layout.squared.value_or(0)), 0});
  const std::size_t first = nodes.size();
  for (const Stage& stage : task_.layout.stages) {
    for (std::size_t slot = stage.first; slot < stage.last(); ++slot) {
      const auto write = [&](Kind kind, float number, bool is_usual) {
        if (!is_usual) nodes.push_back(word_of(stage.neuron(slot), kind, number));
      };
      write(Kind::kOnSum, hints.on_sum[slot], std::isnan(hints.on_sum[slot]));
      write(Kind::kOnRate, hints.on_rate[slot], std::isnan(hints.on_rate[slot]));
      write(Kind::kWeight, hints.weight[slot], hints.weight[slot] == 0);
      write(Kind::kCentre, hints.centre[slot], hints.centre[slot] == 0);
    }
  }
  nodes[first - 1] = static_cast<std::int32_t>(nodes.size() - first);
}

// The input that does most to keep the neurons with the greatest losses open. If none can be
// split, it is the number of inputs.
std::size_t Brancher::best_input(const Branch& branch, const Floats& losses) const {
  Numbers scores(branch.low.size());
  for (const Stage& stage : task_.layout.stages) {
    const double weight = &stage == &task_.layout.stages.front() ? 3 : 1;
    for (std::size_t slot = stage.first; slot < stage.last(); ++slot) {
      if (losses[slot] > 0)
        relaxation_.score_inputs_of(stage.neuron(slot), weight * losses[slot], scores.data());
    }
  }
  const auto input =
      static_cast<std::size_t>(std::max_element(scores.begin(), scores.end()) - scores.begin());
  const double low = branch.low[input], high = branch.high[input];
  return scores[input] > 0 && high - low > 1e-5 * std::max(-low, high) ? input : scores.size();
}

// For a region with no open neuron, whose splits may yet contradict each other in each half. If
// none can be split, it is the number of inputs.
std::size_t Brancher::widest_input(const Branch& branch) const {
  const Stage& first = task_.layout.stages.front();
  std::size_t best = branch.low.size();
  double most = 0;
  for (std::size_t i = first.from; i < std::min(first.to, branch.low.size()); ++i) {
    const double low = branch.low[i], high = branch.high[i];
    double score = 0;
    for (std::size_t j = 0; j < first.width() && high - low > 1e-5 * std::max(-low, high); ++j) {
      score += std::abs(first.wide_forwards[(i - first.from) * first.width() + j]) *
               relaxation_.width(i);
    }
    if (score > most) std::tie(best, most) = std::pair(i, score);
  }
  return best;
}

// A neuron, or the move of an input. The split of a neuron also shrinks the region, and most where
// the gate that is worse for the bound has the smaller part of its range.
std::optional<std::size_t> Brancher::best_slot(const Branch& branch, const Floats& losses) const {
  std::optional<std::size_t> best;
  double most = 0;
  const auto offer = [&](std::size_t slot, double score) {
    if (score > most) std::tie(best, most) = std::pair(slot, score);
  };
  for (std::size_t i = 0; i < branch.move.size(); ++i) offer(i, losses[i]);
  // While a move is open, a lopsided neuron must not put off its split, which does far more.
  const double power = best ? 1.0 / 3 : 0.8;
  for (const Stage& stage : task_.layout.stages) {
    for (std::size_t slot = stage.first; slot < stage.last(); ++slot) {
      if (!(losses[slot] > 0)) continue;
      const Neuron& at = relaxation_.neurons()[stage.neuron(slot)];
      const double below = (cut_of(stage.layer->activation, at) - at.low) / (at.high - at.low);
      const double gate = branch.starts[slot / kPad].gate[slot % kPad];
      const double against = gate > 0.5 ? below : 1 - below;
      const double weight = &stage == &task_.layout.stages.front() ? 1 : 0.85;
      offer(slot,
            weight * losses[slot] * against / std::pow(std::min(below, 1 - below) + 1e-6, power));
    }
  }
  return best;
}

void Brancher::split(Branch& branch, Outcome& outcome) {
  const Floats& losses = ascent_.losses();
  const std::size_t inputs = branch.low.size();
  const std::optional<std::size_t> slot = best_slot(branch, losses);
  std::size_t input = task_.by_inputs && slot >= inputs ? best_input(branch, losses) : inputs;
  if (!slot) input = widest_input(branch);
  outcome.is_stuck = (!slot && input == inputs) || ++branch.depth > kMostDepth;
  if (outcome.is_stuck) return;
  std::vector<std::int32_t>& nodes = outcome.steps.nodes;
  if (task_.by_inputs) {  // Each part is bounded afresh, so the checker need not do that here.
    nodes.clear();
  } else {
    branch.neurons = relaxation_.neurons();
  }
  branch.box_is_new = task_.by_inputs || !slot;
  auto& [lower, upper] = outcome.parts.emplace(std::array{branch, std::move(branch)});
  if (input < inputs) {
    const double cut = lower.high[input] = upper.low[input] =
        (lower.low[input] + lower.high[input]) / 2;
    nodes.push_back(static_cast<std::int32_t>(input));
    outcome.steps.cuts.push_back(cut);
    outcome.harder =
        2 * outcome.point[input] > relaxation_.low()[input] + relaxation_.high()[input];
  } else if (*slot < inputs) {
    nodes.insert(nodes.end(), {kSplitMove, static_cast<std::int32_t>(*slot)});
    lower.move[*slot].high = lower.move[*slot].low;
    upper.move[*slot].low = upper.move[*slot].high;
  } else {
    const auto holds_it = [&](const Stage& stage) { return *slot < stage.end; };
    const Stage& stage =
        *std::find_if(task_.layout.stages.begin(), task_.layout.stages.end(), holds_it);
    const std::size_t neuron = stage.neuron(*slot);
    const double cut = cut_of(stage.layer->activation, relaxation_.neurons()[neuron]);
    nodes.insert(nodes.end(), {kSplitNeuron, static_cast<std::int32_t>(neuron)});
    outcome.steps.cuts.push_back(cut);
    outcome.harder = lower.starts[*slot / kPad].gate[*slot % kPad] > 0.5F;
    const Neuron whole = lower.neurons[neuron];
    for (Branch* part : {&lower, &upper}) {
      relaxation_.neurons()[neuron] = whole;
      relaxation_.keep_side(neuron, part == &lower, cut);
      part->neurons[neuron] = relaxation_.neurons()[neuron];
      part->sides[neuron] = static_cast<std::int16_t>(part == &lower ? -1 : 1);
      part->starts[*slot / kPad].split[*slot % kPad] = 0;
      ++part->since_narrowed;
    }
  }
}

}  // namespace search::rates
