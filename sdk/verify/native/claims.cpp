#include "claims.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <utility>

#include "exact.h"

namespace search {

void ClaimJudge::attempt(std::size_t clause, const Choice* choice, Attempt& attempt) {
  const Target target = table_.target(clause);
  const Neuron* outputs = &relaxation_.neurons()[relaxation_.network().nodes.back().first];
  row_.assign(table_.outputs, 0);
  double bound = 0, size = 0;
  for (std::size_t n = 0; n < target.count; ++n) {
    const double share = attempt.mixture[n] = static_cast<float>(attempt.mixture[n]);
    bound += share * target.bounds[n];
    size += std::abs(share * target.bounds[n]);
    for (std::size_t j = 0; share != 0 && j < row_.size(); ++j) {
      const double term = share * target.rows[n * row_.size() + j];
      row_[j] += term;
      size += std::abs(term) * outputs[j].value_size;
    }
  }
  relaxation_.bound(row_.data(), attempt.line, choice, &attempt.hints);
  attempt.line.noise += relaxation_.network().slack() * size + kTiny;
  attempt.line.least -= bound + relaxation_.network().slack() * size + kTiny;
}

// The margin by the outputs' own intervals. An output at an end of its range, at a ReLU's 0, or a
// copy of one, is exact, and may meet a claim with equality.
double ClaimJudge::by_intervals(std::size_t claim) const {
  const Layer& layer = relaxation_.network().nodes.back();
  const Activation& act = layer.activation;
  double margin = -table_.bound[claim], size = std::abs(margin);
  std::size_t nonzero = 0;
  bool exact = !table_.strict[claim];
  for (std::size_t j = 0; j < layer.outputs; ++j) {
    const Neuron& at = relaxation_.neurons()[layer.first + j];
    const double c = table_.coefficients[claim * layer.outputs + j];
    const Range image = act.image(at.low, at.high);
    double y = c > 0 ? image.low : image.high;
    const double limit = c > 0 ? act.floor : act.ceiling;
    if (act.curves() && std::abs(y - limit) < relaxation_.network().slack() * at.value_size)
      y = limit;
    margin += c * y;
    size += std::abs(c) * at.value_size;
    if (c == 0 || (y == 0 && act.leak == 0)) continue;
    exact = exact && ++nonzero == 1 && std::abs(c) == 1 &&
            (y == act.floor || y == act.ceiling || !layer.is_dense());
  }
  return exact && margin >= 0 ? margin + kTiny : margin - relaxation_.network().slack() * size;
}

// After an attempt at each claim. It is slow, so it is only tried on one that a bound has missed by
// no more than rounding explains.
bool ClaimJudge::holds_exactly(std::size_t clause) const {
  const Network& network = relaxation_.network();
  const Neuron* outputs = &relaxation_.neurons()[network.nodes.back().first];
  const Target target = table_.target(clause);
  std::optional<ExactBounds> exact;
  for (std::size_t n = 0; n < target.count && network.tops.empty(); ++n) {
    const std::size_t claim = table_.clause_start[clause] + n;
    const double* const row = target.rows + n * table_.outputs;
    double noise = singles_[n].line.noise;
    for (std::size_t j = 0; j < table_.outputs; ++j)
      noise += std::abs(row[j]) * outputs[j].rounding;
    if (std::max(singles_[n].line.least, by_intervals(claim)) < -4 * noise) continue;
    if (!exact) exact.emplace(relaxation_);
    const double least = exact->least(row);
    if (table_.strict[claim] ? least > target.bounds[n] : least >= target.bounds[n]) return true;
  }
  return false;
}

// No one alternative holds on the whole box, but a mixture may. Seeks the mixture of their lines
// whose least value is highest, by multiplicative weights.
bool ClaimJudge::mix(const Target& target, Numbers& best) const {
  const std::size_t count = target.count;
  Numbers weights(count), values(count);
  for (std::size_t k = 0; k < count; ++k) weights[k] = target.is_side(k) ? 0 : 1;
  const double mixed = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (double& weight : weights) weight /= mixed;
  double best_value = -kInfinity;
  for (int step = 0; step < (mixed > 1 ? 24 : 1); ++step) {
    for (std::size_t k = 0; k < count; ++k) values[k] = singles_[k].line.least;
    // Each line's value at the mixture's worst corner.
    for (std::size_t i = 0; i < relaxation_.network().inputs(); ++i) {
      double slope = 0;
      for (std::size_t k = 0; k < count; ++k) slope += weights[k] * singles_[k].line.slope[i];
      for (std::size_t k = 0; k < count; ++k) {
        const double own = singles_[k].line.slope[i];
        if ((own > 0) != (slope > 0)) values[k] += std::abs(own) * relaxation_.width(i);
      }
    }
    double value = 0, spread = kTiny, total = 0;
    for (std::size_t k = 0; k < count; ++k) value += weights[k] * values[k];
    if (!std::isfinite(value)) return false;
    if (value > best_value) {
      best_value = value;
      best = weights;
    }
    for (std::size_t k = 0; k < count; ++k) spread += weights[k] * std::abs(values[k] - value);
    for (std::size_t k = 0; k < count; ++k) {
      const double gain = std::clamp((values[k] - value) / spread, -4.0, 4.0);
      total += weights[k] *= std::exp(gain * 2 / (step + 3));
    }
    for (double& weight : weights) weight /= total;
  }
  if (target.paces != nullptr) add_sides(target, best);
  return true;
}

// Gives one side after another its best multiplier. The mixture's least value is concave in that,
// and bends wherever the slope along an input passes 0.
void ClaimJudge::add_sides(const Target& target, Numbers& weights) const {
  const std::size_t inputs = relaxation_.network().inputs();
  Numbers slope(inputs);
  const auto add = [&](std::size_t k, double weight) {
    for (std::size_t i = 0; i < inputs; ++i) slope[i] += weight * singles_[k].line.slope[i];
  };
  for (std::size_t k = 0; k < target.count; ++k) add(k, weights[k]);
  std::vector<std::pair<double, double>> bends;
  for (std::size_t turn = 0; turn < 3 * target.count; ++turn) {
    const std::size_t k = turn % target.count;
    if (!target.is_side(k)) continue;
    add(k, -std::exchange(weights[k], 0));
    const Line& own = singles_[k].line;
    bends.clear();
    for (std::size_t i = 0; i < inputs; ++i) {
      if (own.slope[i] * slope[i] >= 0) continue;
      bends.emplace_back(-slope[i] / own.slope[i], std::abs(own.slope[i]) * relaxation_.width(i));
    }
    std::sort(bends.rbegin(), bends.rend());
    double rate = own.least;  // Past the last bend. It is larger before each.
    for (const auto& [at, more] : bends) {
      if ((rate += more) <= 0) continue;
      add(k, weights[k] = at);
      break;
    }
  }
}

void ClaimJudge::attempt(std::size_t clause, Attempt& best) {
  const Target target = table_.target(clause);
  const std::size_t count = target.count;
  if (singles_.size() < count) singles_.resize(count);
  std::size_t leader = 0;
  double plain = -kInfinity;
  for (std::size_t k = 0; k < count && singles_[leader].line.least <= (k == 0 ? kInfinity : 0);
       ++k) {
    singles_[k].mixture.assign(count, 0);
    singles_[k].mixture[k] = 1;
    attempt(clause, nullptr, singles_[k]);
    if (singles_[k].line.least > singles_[leader].line.least) leader = k;
    plain = std::max(plain, by_intervals(table_.clause_start[clause] + k));
  }
  if (singles_[leader].line.least <= 0 && plain <= 0 && holds_exactly(clause)) plain = kTiny;
  const bool open = singles_[leader].line.least <= 0 && plain <= 0;
  const bool mixed = open && count > 1 && mix(target, mixed_.mixture);
  for (std::size_t k = 0; open && k < count; ++k) {  // A side has units of its own.
    const bool leads =
        target.is_side(leader) || singles_[k].line.least > singles_[leader].line.least;
    if (leads && !target.is_side(k)) leader = k;
  }
  std::swap(best, singles_[leader]);
  if (mixed) {
    attempt(clause, nullptr, mixed_);
    if (mixed_.line.least > best.line.least) std::swap(best, mixed_);
  }
  if (plain > 0) best.line.least = std::max(best.line.least, plain);
}

bool ClaimJudge::refute(std::size_t clause) {
  const std::size_t count = table_.target(clause).count;
  for (std::size_t k = 0; k < count; ++k) {
    mixed_.mixture.assign(count, 0);
    mixed_.mixture[k] = -1;
    attempt(clause, nullptr, mixed_);
    if (mixed_.line.least <= 0) return false;
  }
  return true;
}

}  // namespace search
