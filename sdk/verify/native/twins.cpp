// The relaxation's part for pairs of neurons. See twins.h in the checker.
#include <algorithm>
#include <cmath>

#include "relaxation.h"

namespace search {
namespace {

double size_of(const Range& range) { return std::max(-range.low, range.high); }

Range slopes_of(const Activation& act, double low, double high) {
  if (act.curves()) return act.smooth->slopes(low, high);
  if (act.bends(low, high)) return {act.clips() ? 0 : act.leak, 1};
  return {act.steady_slope(low, high), act.steady_slope(low, high)};
}

// How far the curve is from a straight line.
double loss_of(const Activation& act, const Neuron& at) {
  if (!act.bends(at.low, at.high)) return 0;
  if (!act.curves()) return at.gap;
  const double m = act.smooth->line_slopes(at.low, at.high).high;
  return std::max(-act.least(at.low, at.high, -1, -m) - act.least(at.low, at.high, 1, m), 0.0);
}

}  // namespace

bool Relaxation::is_open_pair(const Layer& layer, std::size_t j) const {
  const Neuron &b = read_by(layer, j, 0), &a = read_by(layer, j, 1);
  return &a != &b && (layer.theirs.bends(a.low, a.high) || layer.theirs.bends(b.low, b.high));
}

void Relaxation::linearise_twins(std::size_t k) const {
  const Layer& layer = network_.nodes[k];
  const Activation& act = layer.theirs;
  planes_[k].assign(layer.columns.size(), 0);
  for (std::size_t j = 0; j < layer.outputs; ++j) {
    double* const weights = &planes_[k][5 * j];
    weights[0] = 1;
    remainder_[layer.first + j] = 0;
    if (!is_open_pair(layer, j)) continue;
    const Neuron &b = read_by(layer, j, 0), &a = read_by(layer, j, 1), &d = read_by(layer, j, 4);
    const double scale = layer.scales[j], apart = size_of({d.low, d.high});
    const auto [least, most] =
        slopes_of(act, std::min(b.low, scale * a.low), std::max(b.high, scale * a.high));
    const double together = (most - least) * apart;
    const double alone = loss_of(act, b) + scale * loss_of(act, a);
    const double share = std::min(4.5 - 8 * together / (together + alone + kTiny), 1.0);
    const double steepest = size_of({least, most});
    if (!(share > 0 && steepest < 0x1p64)) continue;
    weights[0] = 1 - share;
    weights[1] = share * scale;
    weights[2] = share * least;
    weights[3] = -weights[2] * scale;
    weights[4] = share * (most - least);
    const double errors = act.error_over(b.low, b.high) + scale * act.error_over(a.low, a.high);
    const double sizes =
        size_of(act.image(b.low, b.high)) + scale * size_of(act.image(a.low, a.high)) +
        steepest * (size_of({b.low, b.high}) + scale * size_of({a.low, a.high}) + apart);
    remainder_[layer.first + j] = 1.01 * share * errors + 0x1p-29 * sizes;
  }
}

// A pair loses less once its sums are past the bend, or nearer to each other. No cut brings them
// nearer by more than the range of their difference is wide.
void Relaxation::score_inputs_of_pair(std::size_t neuron, double loss, double* scores) const {
  const Layer& layer = network_.nodes[network_.node_of(neuron)];
  const std::uint32_t* const columns = &layer.columns[(neuron - layer.first) * layer.inputs];
  const Neuron& apart = neurons_[neuron];
  const double free = (apart.high - apart.low) / (size_of({apart.low, apart.high}) + kTiny);
  const double own = 0.6 * std::min(free, 1.0);
  score_inputs_of(columns[0] - low_.size(), (1 - own) / 2 * loss, scores);
  score_inputs_of(columns[1] - low_.size(), (1 - own) / 2 * loss, scores);
  score_inputs_of(neuron, own * loss, scores);
}

}  // namespace search
