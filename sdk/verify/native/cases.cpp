#include "cases.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>
#include <utility>

#include "dual.h"
#include "program.h"

namespace search {
namespace {

using Goal = std::vector<std::size_t>;

constexpr int kDeepest = 200;
constexpr double kBoundsBetweenCalls = 200;
constexpr double kUnexplained = 2;  // Times what a line loses.

class Brancher {
 public:
  Brancher(const Network& network, const ClaimTable& table, std::size_t sides, Numbers low,
           Numbers high, const std::function<void(double)>& spend)
      : network_(network),
        table_(table),
        sides_(sides),
        spend_(spend),
        low_(std::move(low)),
        high_(std::move(high)),
        relaxation_(network),
        at_point_(network),
        judge_(relaxation_, table),
        choice_{Floats(network.neurons(), NAN), Floats(network.neurons(), NAN),
                Floats(network.neurons())} {
    for (std::size_t i = 0; i < low_.size(); ++i) widths_.push_back(high_[i] - low_[i]);
  }

  Cases run() {
    Goal all(table_.clause_start.size() - 1);
    std::iota(all.begin(), all.end(), 0);
    if (sides_ == 0) {
      out_.is_proved = prove(all, {}, 0);
    } else {  // Each face has its own part of the set to look at, and may have its own suspect.
      out_.is_proved = true;
      for (const std::size_t clause : all) {
        out_.nodes.insert(out_.nodes.end(), {kCase, static_cast<std::int32_t>(clause)});
        const Numbers low = low_, high = high_;
        has_failed_ = false;
        out_.is_proved = prove({clause}, {}, 1) && out_.is_proved;
        std::tie(low_, high_) = std::pair(low, high);
        splits_.clear();
      }
    }
    spend_(bounds_);
    return std::move(out_);
  }

 private:
  // The clause that is furthest from proved on a box.
  struct Worst {
    double share = kInfinity;  // Its bound, as a share of what its lines lose.
    std::size_t clause = 0;
    Line line;
    Numbers point;
  };

  // NOLINTBEGIN(misc-no-recursion): the depth is limited.
  bool prove(const Goal& goal, const Neurons& known, int depth) {
    if ((bounds_ += 4) > kBoundsBetweenCalls) spend_(std::exchange(bounds_, 0));
    relaxation_.neurons() = known;
    if (!relaxation_.refresh(low_.data(), high_.data())) {  // Its parts may each have values.
      const Numbers middle = point_at(Numbers(low_.size(), 0.5));
      if (network_.out_of_time()) return false;
      if (depth == kDeepest || !at_point_.enter(middle.data(), middle.data())) return fail(middle);
      return split_input(Numbers(low_.size()), goal, known, depth) || fail(middle);
    }
    out_.nodes.push_back(kRefresh);
    draw_constraints();
    Goal left;
    Worst worst;
    for (const std::size_t clause : goal) {
      if (!close(clause, worst)) left.push_back(clause);
    }
    if (left.empty()) return true;
    if (depth == kDeepest || fails_at(worst.clause, worst.point)) return fail(worst.point);

    const Neurons own = relaxation_.neurons();
    blame_a_case(worst);
    const auto [bend, loss] = costliest_bend(worst.line);
    Numbers gains(low_.size());
    relaxation_.score_inputs(worst.line, gains.data());
    if (loss > 0.25 * *std::max_element(gains.begin(), gains.end())) {
      return split_bend(bend, left, own, depth);
    }
    return split_input(gains, left, own, depth) || fail(worst.point);
  }

  bool split_bend(std::size_t neuron, const Goal& goal, const Neurons& known, int depth) {
    out_.split_neuron(neuron, 0);
    for (const float sign : {1.0F, -1.0F}) {
      relaxation_.neurons() = known;
      relaxation_.keep_side(neuron, sign > 0, 0);
      splits_.push_back({neuron, sign, 0});
      if (!prove(goal, Neurons(relaxation_.neurons()), depth + 1)) return false;
      splits_.pop_back();
    }
    return true;
  }

  // With nothing to gain from any, it takes the one that has been cut least.
  bool split_input(const Numbers& gains, const Goal& goal, const Neurons& known, int depth) {
    const auto promise = [&](std::size_t i) {
      const double width = high_[i] - low_[i];
      const bool is_wide = width > 1e-12 * std::max(-low_[i], high_[i]) + 1e-200;
      return is_wide ? std::pair(std::max(gains[i], 1e-100), width / widths_[i])
                     : std::pair(-1.0, 0.0);
    };
    std::size_t best = 0;
    for (std::size_t i = 1; i < gains.size(); ++i) best = promise(i) > promise(best) ? i : best;
    if (promise(best).first < 0) return false;
    const double low = low_[best], high = high_[best], cut = (low + high) / 2;
    out_.nodes.push_back(static_cast<std::int32_t>(best));
    out_.cuts.push_back(cut);
    high_[best] = cut;
    if (!prove(goal, known, depth + 1)) return false;
    high_[best] = high;
    low_[best] = cut;
    if (!prove(goal, known, depth + 1)) return false;
    low_[best] = low;
    return true;
  }
  // NOLINTEND(misc-no-recursion)

  // The first failure counts, since it is the deepest.
  bool fail(const Numbers& point) {
    if (!std::exchange(has_failed_, true) && !network_.out_of_time()) {
      out_.suspects.insert(out_.suspects.end(), point.begin(), point.end());
    }
    return false;
  }

  Numbers point_at(Numbers shares) const {
    for (std::size_t i = 0; i < shares.size(); ++i) {
      shares[i] = std::min(low_[i] + shares[i] * (high_[i] - low_[i]), high_[i]);
    }
    return shares;
  }

  // For the program: the line that is `least` at its best corner, less a bound.
  Numbers over_the_box(const Line& line, double bound) const {
    Numbers found(line.slope.size() + 1, line.least - bound);
    for (std::size_t i = 0; i < line.slope.size(); ++i) {
      found[i] = line.slope[i] * relaxation_.width(i);
      found.back() -= std::min(found[i], 0.0);
    }
    return found;
  }

  // A line under sign * sum for each case that was taken, and under each side. Those are at most 0
  // wherever a clause is still to be proved. A side is linear, so one line serves every box.
  void draw_constraints() {
    const Target target = table_.target(0);
    for (std::size_t k = target.count - sides_; side_lines_.size() < sides_; ++k) {
      relaxation_.bound(target.rows + k * table_.outputs, line_);
      line_.least -= target.bounds[k];
      for (std::size_t i = 0; i < low_.size(); ++i) {
        line_.least -= line_.slope[i] * (line_.slope[i] > 0 ? low_[i] : high_[i]);
      }
      side_lines_.emplace_back(line_.slope).push_back(line_.least);
    }
    constraints_ = side_lines_;
    for (Numbers& line : constraints_) {
      for (std::size_t i = 0; i < low_.size(); ++i) {
        line.back() += line[i] * low_[i];
        line[i] *= high_[i] - low_[i];
      }
    }
    for (const NeuronSplit& split : splits_) {
      const double sign = split.sign;
      relaxation_.bound(&sign, line_, nullptr, nullptr, network_.node_of(split.neuron));
      constraints_.push_back(over_the_box(line_, 0));
    }
    bounds_ += static_cast<double>(splits_.size());
  }

  // What the outputs' own ranges say of a claim: its least room, and its most.
  Range room_of(const Target& target, std::size_t k, const Relaxation& relaxation) const {
    Range room{-target.bounds[k], -target.bounds[k]};
    double size = std::abs(target.bounds[k]);
    for (std::size_t j = 0; j < table_.outputs; ++j) {
      const double c = target.rows[k * table_.outputs + j];
      if (c == 0) continue;
      const auto [low, high] = relaxation.range_of(network_.values() - table_.outputs + j);
      room = {room.low + c * (c > 0 ? low : high), room.high + c * (c > 0 ? high : low)};
      size += std::abs(c) * std::max(-low, high);
    }
    return {room.low - 0x1p-30 * size, room.high};
  }

  // Writes the proof of a clause, if there is one. The first of its own alternatives is the
  // objective, and the others are taken to fail.
  bool close(std::size_t clause, Worst& worst) {
    const Target target = table_.target(clause);
    const std::size_t own = target.count - sides_;
    const Neurons& neurons = relaxation_.neurons();
    attempt_.mixture.assign(target.count, 0);
    attempt_.hints.clear();
    bool holds =
        std::any_of(neurons.begin(), neurons.end(), [](auto& n) { return n.low > n.high; });
    for (std::size_t k = 0; k < own; ++k) holds = holds || room_of(target, k, relaxation_).low > 0;
    if (holds) return write(clause);

    double scale = kTiny;
    for (std::size_t k = 0; k < own; ++k) {
      relaxation_.bound(target.rows + k * table_.outputs, line_);
      const Numbers line = over_the_box(line_, target.bounds[k]);
      if (k > 0) program_.constrain(line);
      if (k > 0) continue;
      program_.start(line);
      scale += line_.noise + 1e-3 * std::abs(line_.least - target.bounds[k]);
    }
    for (const Numbers& line : constraints_) program_.constrain(line);
    program_.solve(4 * scale);
    const Numbers multipliers = program_.multipliers();
    attempt_.mixture[0] = 1;
    for (std::size_t k = 1; k < target.count; ++k) {
      attempt_.mixture[k] = std::min(multipliers[k - 1], 1e30);
    }
    for (std::size_t n = 0; n < splits_.size(); ++n) {
      const double multiplier = std::min(multipliers[target.count - 1 + n], 1e30);
      choice_.shift[splits_[n].neuron] = splits_[n].sign * static_cast<float>(multiplier);
    }
    judge_.attempt(clause, &choice_, attempt_);
    for (const NeuronSplit& split : splits_) choice_.shift[split.neuron] = 0;
    bounds_ += static_cast<double>(own) + 2;
    if (attempt_.line.least > 0) return write(clause);

    double lost = attempt_.line.noise;
    for (std::size_t n = 0; n < neurons.size(); ++n) {
      lost += std::abs(attempt_.line.weight[n]) * (neurons[n].gap + relaxation_.remainder(n));
    }
    if (const double share = attempt_.line.least / lost;
        worst.point.empty() || share < worst.share) {
      worst = {share, clause, attempt_.line, point_at(program_.point())};
    }
    return false;
  }

  bool write(std::size_t clause) {
    out_.nodes.insert(out_.nodes.end(), {kCase, static_cast<std::int32_t>(clause), kHintedLeaf});
    const Numbers& mixture = attempt_.mixture;
    if (mixture.size() > 1) out_.hints.insert(out_.hints.end(), mixture.begin(), mixture.end());
    out_.write(attempt_.hints);
    return true;
  }

  // Whether bounds on that one point would not prove the clause. The point may be on a side.
  bool fails_at(std::size_t clause, const Numbers& point) {
    if (!at_point_.enter(point.data(), point.data())) return true;
    bounds_ += 2;
    for (const Numbers& line : side_lines_) {
      double value = line.back(), size = std::abs(value);
      for (std::size_t i = 0; i < point.size(); ++i) {
        value += line[i] * point[i];
        size += std::abs(line[i] * point[i]);
      }
      if (value > 1e-7 * size) return false;
    }
    const Target target = table_.target(clause);
    for (std::size_t k = 0; k < target.count - sides_; ++k) {
      if (room_of(target, k, at_point_).low > 0) return false;
      at_point_.bound(target.rows + k * table_.outputs, line_);
      if (line_.least > target.bounds[k]) return false;
    }
    return true;
  }

  // A line may lose next to nothing, and yet fail at a point that is not even in the cases that
  // were taken. It is then the line of the earliest such case which is too loose. This follows
  // `fails_at`, which has entered the point.
  void blame_a_case(Worst& worst) {
    if (worst.share > -kUnexplained) return;
    const NeuronSplit* first = nullptr;
    for (const NeuronSplit& split : splits_) {
      const bool is_outside = split.sign * at_point_.neurons()[split.neuron].low > 0;
      if (is_outside && (first == nullptr || split.neuron < first->neuron)) first = &split;
    }
    if (first == nullptr) return;
    const double sign = first->sign;
    relaxation_.bound(&sign, worst.line, nullptr, nullptr, network_.node_of(first->neuron));
  }

  // A bend of the plant is a node of one ReLU. This takes all of them out of the line's weights.
  std::pair<std::size_t, double> costliest_bend(Line& line) const {
    std::pair<std::size_t, double> found{0, 0};
    for (const Layer& layer : network_.nodes) {
      if (layer.outputs > 1 || layer.activation.curves() || layer.activation.leak != 0) continue;
      const double weight = std::abs(std::exchange(line.weight[layer.first], 0));
      const double loss = weight * relaxation_.neurons()[layer.first].gap;
      if (loss > found.second) found = {layer.first, loss};
    }
    return found;
  }

  const Network& network_;
  const ClaimTable& table_;
  std::size_t sides_;
  const std::function<void(double)>& spend_;
  Numbers low_, high_, widths_;
  Relaxation relaxation_, at_point_;
  ClaimJudge judge_;
  Choice choice_;
  Program program_;
  std::vector<NeuronSplit> splits_;
  std::vector<Numbers> side_lines_, constraints_;
  Line line_;
  Attempt attempt_;
  Cases out_;
  double bounds_ = 0;
  bool has_failed_ = false;
};

}  // namespace

Cases prove_by_cases(const Network& network, const ClaimTable& table, std::size_t sides,
                     const Numbers& low, const Numbers& high,
                     const std::function<void(double)>& spend) {
  return Brancher(network, table, sides, low, high, spend).run();
}

}  // namespace search
