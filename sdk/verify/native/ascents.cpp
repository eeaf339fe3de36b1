#include "ascents.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include "widest.h"

namespace search {
namespace {

template <std::size_t Bytes>
struct Vector;
template <>
struct Vector<16> {
  using Lanes = float __attribute__((vector_size(16)));
  using Bits = std::int32_t __attribute__((vector_size(16)));
};
template <>
struct Vector<32> {
  using Lanes = float __attribute__((vector_size(32)));
  using Bits = std::int32_t __attribute__((vector_size(32)));
};
template <>
struct Vector<64> {
  using Lanes = float __attribute__((vector_size(64)));
  using Bits = std::int32_t __attribute__((vector_size(64)));
};

// A multiplier's step is the rate times these shares of its node's multiples, and of itself.
constexpr float kByScale = 12, kByOwn = 1.5F;
constexpr double kLastRate = 0.35;  // Relative to the first.

bool is_relu(const Activation& act) { return !act.curves() && !act.clips(); }

}  // namespace

// The compiler would take a comparison of vectors apart, so choices go by sign bits. And no vector
// is passed by value, because the way to do that depends on the CPU.
#define IF_NEGATIVE(x, then, otherwise) \
  (Lanes)((((Bits)(x) >> 31) & (Bits)(then)) | (~((Bits)(x) >> 31) & (Bits)(otherwise)))
#define SIZE_OF(x) (Lanes)((Bits)(x)&INT32_MAX)

template <std::size_t Bytes>
class Ascents::Batch {
 public:
  static constexpr std::size_t kLanes = Bytes / sizeof(float);

  Batch(Ascents& all, std::size_t nodes) : all_(all), network_(all.network_), nodes_(nodes) {
    const Layer& last = network_.nodes[nodes - (nodes > 0)];
    neurons_ = nodes > 0 ? last.first + last.outputs : 0;
    const std::size_t vectors = 2 * network_.inputs() + 3 * neurons_ + nodes;
    std::size_t bytes = (vectors + 1) * Bytes + all.tuned_ * sizeof(Knob);
    all.room_.resize(std::max(all.room_.size(), bytes / sizeof(float)));
    void* start = all.room_.data();
    values_ = static_cast<Lanes*>(std::align(Bytes, bytes - Bytes, start, bytes));
    seed_ = values_ + network_.inputs() + neurons_;
    sums_ = seed_ + network_.inputs() + neurons_;
    scales_ = sums_ + neurons_;
    knobs_ = reinterpret_cast<Knob*>(scales_ + nodes);
  }

  void improve(Trial* trials, std::size_t count, const Effort& effort) {
    load(trials, count);
    Lanes best = Lanes{} - 1e30F, value;
    float rate = effort.rate;
    const auto decay = static_cast<float>(std::pow(kLastRate, 1.0 / std::max(effort.steps, 1)));
    for (int step = 0;; ++step, rate *= decay) {
      backward(value);
      const Lanes worse = step == 0 ? Lanes{} - 1 : best - value;
      best = IF_NEGATIVE(worse, value, best);
      keep(worse, step == 0);
      bool enough = step > 0;
      for (std::size_t lane = 0; lane < count; ++lane) enough &= best[lane] > effort.enough;
      if (step == effort.steps || enough) break;
      forward(step, rate);
    }
    store(trials, count, best);
  }

 private:
  using Lanes = typename Vector<Bytes>::Lanes;
  using Bits = typename Vector<Bytes>::Bits;

  // A tuned neuron. `sign` is that of its split, or 0 while it is open.
  struct Knob {
    Lanes over, over_at, sign, setting, mean, square;
    Lanes best_setting, best_weight;
  };

  void load(const Trial* trials, std::size_t count) {
    const Neurons& known = all_.relaxation_.neurons();
    Knob* knob = knobs_;
    for (std::size_t k = 0; k < nodes_; ++k) {
      for (const Tuned& tuned : all_.parts_[k].tuned) {
        const Neuron& at = known[tuned.neuron];
        *knob = Knob{};
        knob->over += static_cast<float>(at.over);
        knob->over_at += static_cast<float>(at.over_at);
        if (at.gap == 0) knob->sign += at.low >= 0 ? -1.0F : 1.0F;
        if (at.gap > 0) knob->setting += static_cast<float>(at.under);
        for (std::size_t lane = 0; lane < count && at.gap > 0; ++lane) {
          const Floats& slope = trials[lane].guess.slope;
          if (!slope.empty() && slope[tuned.neuron] >= 0) knob->setting[lane] = slope[tuned.neuron];
        }
        ++knob;
      }
    }
    std::fill_n(seed_, network_.inputs() + neurons_, Lanes{});
    constant_ = Lanes{};
    for (std::size_t lane = 0; lane < count; ++lane) {
      for (const NeuronSplit& split : trials[lane].guess.splits) {
        Knob& own = knobs_[all_.place_[split.neuron]];
        const double leak = network_.nodes[network_.node_of(split.neuron)].activation.leak;
        own.over[lane] = split.sign > 0 ? static_cast<float>(leak) : 1;
        own.over_at[lane] = 0;
        own.sign[lane] = split.sign;
        own.setting[lane] = split.multiplier;
      }
      sow(trials[lane].target, lane);
    }
  }

  // Writes the target as a constant, and multiples of the values of the nodes that are passed.
  void sow(const Target& target, std::size_t lane) {
    const Layer& top = network_.nodes[std::min(target.sums_of, network_.nodes.size() - 1)];
    double constant = -target.bounds[0];
    for (std::size_t j = 0; j < top.outputs; ++j) {
      const auto c = static_cast<float>(target.rows[j]);
      if (c == 0) continue;
      if (target.sums_of == SIZE_MAX) {
        seed_[network_.inputs() + top.first + j][lane] = c;
        continue;
      }
      constant +=
          c * top.bias[j] - std::abs(c) * all_.relaxation_.neurons()[top.first + j].rounding;
      top.each_term(j, [&](std::size_t value, double weight) {
        seed_[value][lane] += c * static_cast<float>(weight);
      });
    }
    constant_[lane] = static_cast<float>(constant);
  }

  // Leaves the multiple of each value in `values_`.
  void backward(Lanes& bound) {
    std::copy_n(seed_, network_.inputs() + neurons_, values_);
    const Lanes* const multiples = values_ + network_.inputs();
    const Knob* end = knobs_ + all_.tuned_;
    Lanes total = constant_, more{};
    for (std::size_t k = nodes_; k-- > 0;) {
      const Part& part = all_.parts_[k];
      for (const Steady& at : part.steady) {
        const Lanes c = multiples[at.neuron], down = IF_NEGATIVE(c, c, Lanes{}), up = c - down;
        const Lanes m = sums_[at.neuron] = up * at.under + down * at.over;
        more += up * at.under_at + down * at.over_at + m * at.bias - SIZE_OF(m) * at.rounding;
      }
      const Knob* knob = end -= part.tuned.size();
      for (const Tuned& at : part.tuned) {
        const Lanes c = multiples[at.neuron], turns = -c + SIZE_OF(knob->sign) * 1e30F;
        const Lanes m = sums_[at.neuron] =
            c * IF_NEGATIVE(turns, knob->setting, knob->over) + knob->sign * knob->setting;
        total +=
            IF_NEGATIVE(c, c, Lanes{}) * knob->over_at + m * at.bias - SIZE_OF(m) * at.rounding;
        ++knob;
      }
      part.back.add(sums_, values_);
    }
    for (std::size_t i = 0; i < network_.inputs(); ++i) {
      const Lanes c = values_[i];
      values_[i] = IF_NEGATIVE(c, Lanes{} + all_.high_[i], Lanes{} + all_.low_[i]);
      more += c * values_[i];
      std::swap(total, more);
    }
    bound = total + more;
  }

  // Notes the settings in the lanes where `worse` is negative.
  void keep(const Lanes& worse, bool is_first) {
    const Lanes* const multiples = values_ + network_.inputs();
    Knob* knob = knobs_;
    for (std::size_t k = 0; k < nodes_; ++k) {
      const Part& part = all_.parts_[k];
      for (const Tuned& at : part.tuned) {
        knob->best_setting = IF_NEGATIVE(worse, knob->setting, knob->best_setting);
        knob->best_weight = IF_NEGATIVE(worse, multiples[at.neuron], knob->best_weight);
        ++knob;
      }
      if (!is_first) continue;
      // A multiplier works against the multiples in its own node.
      const Layer& layer = network_.nodes[k];
      Lanes squares = Lanes{} + 1e-30F;
      for (std::size_t j = layer.first; j < layer.first + layer.outputs; ++j)
        squares += multiples[j] * multiples[j];
      for (std::size_t lane = 0; lane < kLanes; ++lane)
        scales_[k][lane] = std::sqrt(squares[lane] / static_cast<float>(layer.outputs));
    }
  }

  // Runs the worst corner through the lines, as Dual::forward does, and takes one step of Adam.
  void forward(int step, float rate) {
    Lanes* const values = values_ + network_.inputs();
    const float fresh = step == 0 ? 1 : 0.4F, fresh_square = step == 0 ? 1 : 0.1F;
    Knob* knob = knobs_;
    for (std::size_t k = 0; k < nodes_; ++k) {
      const Part& part = all_.parts_[k];
      for (const Steady& at : part.steady) sums_[at.neuron] = Lanes{} + at.bias;
      for (const Tuned& at : part.tuned) sums_[at.neuron] = Lanes{} + at.bias;
      part.forth.add(values_, sums_);
      for (const Steady& at : part.steady) {
        const Lanes z = sums_[at.neuron];
        values[at.neuron] =
            IF_NEGATIVE(values[at.neuron], z * at.over + at.over_at, z * at.under + at.under_at);
      }
      const Lanes scale = scales_[k] * kByScale;
      for (const Tuned& at : part.tuned) {
        const Lanes z = sums_[at.neuron], c = values[at.neuron], is_split = SIZE_OF(knob->sign);
        const Lanes turns = -c + is_split * 1e30F;
        values[at.neuron] = IF_NEGATIVE(turns, knob->setting * z, knob->over * z + knob->over_at);
        const Lanes gradient = IF_NEGATIVE(turns, c, knob->sign) * z;
        knob->mean += (gradient - knob->mean) * fresh + 1e-25F;
        knob->square += (gradient * gradient + 1e-30F - knob->square) * fresh_square;
        // Halving the exponent gives one over the root to within 4%.
        const auto inverse = (Lanes)(0x5f376430 - ((Bits)knob->square >> 1));
        const Lanes pace = 1 + is_split * (scale + kByOwn * knob->setting - 1);
        const Lanes least = (1 - is_split) * at.leak, most = 1 + is_split * 1e12F;
        Lanes moved = knob->setting + rate * pace * knob->mean * inverse;
        moved = IF_NEGATIVE(moved - least, least, moved);
        knob->setting = IF_NEGATIVE(most - moved, most, moved);
        ++knob;
      }
    }
  }

  void store(Trial* trials, std::size_t count, const Lanes& best) {
    for (std::size_t lane = 0; lane < count; ++lane) {
      Trial& trial = trials[lane];
      trial.value = std::isfinite(best[lane]) ? best[lane] : kMinusInfinity;
      trial.guess.slope.resize(network_.neurons(), -1);
      trial.guess.mixture.assign(1, 1);
      trial.weight.assign(neurons_, 0);
      trial.loss.assign(neurons_, 0);
      for (NeuronSplit& split : trial.guess.splits) {
        const float found = knobs_[all_.place_[split.neuron]].best_setting[lane];
        if (std::isfinite(found)) split.multiplier = found;
      }
    }
    const Knob* knob = knobs_;
    for (std::size_t k = 0; k < nodes_; ++k) {
      for (const Tuned& at : all_.parts_[k].tuned) {
        const Lanes c = knob->best_weight;
        const Lanes loss = (IF_NEGATIVE(c, -c, 0.1F * c) + 1e-20F) * knob->over_at;
        for (std::size_t lane = 0; lane < count; ++lane) {
          if (knob->sign[lane] != 0 || !std::isfinite(loss[lane] + knob->best_setting[lane]))
            continue;
          trials[lane].guess.slope[at.neuron] = knob->best_setting[lane];
          trials[lane].weight[at.neuron] = c[lane];
          trials[lane].loss[at.neuron] = loss[lane];
        }
        ++knob;
      }
    }
  }

  Ascents& all_;
  const Network& network_;
  std::size_t nodes_, neurons_;  // That are passed.
  Lanes *values_, *seed_, *sums_, *scales_;
  Knob* knobs_;
  Lanes constant_{};
};

#undef IF_NEGATIVE
#undef SIZE_OF

Ascents::Ascents(Relaxation& relaxation)
    : relaxation_(relaxation),
      network_(relaxation.network()),
      dual_(relaxation),
      parts_(network_.nodes.size()),
      place_(network_.neurons()) {}

bool Ascents::in_lanes(const Target& target) const {
  const Neurons& known = relaxation_.neurons();
  for (std::size_t k = 0; k < network_.nodes.size(); ++k) {
    const Layer& layer = network_.nodes[k];
    if (layer.has_planes()) return false;
    if (k == target.sums_of) break;
    if (!is_relu(layer.activation) && !relaxation_.is_fixed(k) &&
        std::any_of(&known[layer.first], &known[layer.first] + layer.outputs,
                    [](const Neuron& at) { return at.gap > 0; })) {
      return false;
    }
  }
  return target.count == 1;
}

void Ascents::improve(Trial* trials, std::size_t count, const Effort& effort) {
  const auto at_a_relu = [&](const NeuronSplit& split) {
    return is_relu(network_.nodes[network_.node_of(split.neuron)].activation);
  };
  const auto fits = [&](const Trial& trial) {
    return std::all_of(trial.guess.splits.begin(), trial.guess.splits.end(), at_a_relu);
  };
  if (count == 0) return;
  if (!in_lanes(trials[count - 1].target) || !std::all_of(trials, trials + count, fits)) {
    dual_.prepare();
    for (std::size_t n = 0; n < count; ++n) improve_alone(trials[n], effort);
    return;
  }
  std::size_t nodes = 0;
  for (std::size_t n = 0; n < count; ++n) {
    const std::size_t top = trials[n].target.sums_of;
    nodes = std::max(nodes, top == SIZE_MAX ? parts_.size() : network_.nodes[top].origins.back());
  }
  prepare(trials, count, nodes);
  widest::run([&](auto width) {
    Batch<decltype(width)::kBytes> batch(*this, nodes);
    for (std::size_t first = 0; first < count; first += batch.kLanes) {
      batch.improve(trials + first, std::min(count - first, batch.kLanes), effort);
    }
  });
}

void Ascents::improve_alone(Trial& trial, const Effort& effort) {
  {
    const Restriction part(relaxation_, trial.guess.splits);
    for (const NeuronSplit& split : trial.guess.splits) dual_.prepare(split.neuron);
    trial.value = dual_.improve(trial.target, effort, trial.guess);
    const std::size_t top = trial.target.sums_of;
    const std::size_t passed = top == SIZE_MAX ? network_.neurons() : network_.nodes[top].first;
    trial.weight.assign(dual_.multiples(), dual_.multiples() + passed);
    trial.loss.assign(passed, 0);
    for (std::size_t neuron = 0; neuron < passed; ++neuron) {
      const double c = trial.weight[neuron], gap = relaxation_.neurons()[neuron].gap;
      const bool curves = network_.nodes[network_.node_of(neuron)].activation.curves();
      // A smooth neuron could be halved for ever, but with few inputs those gain more.
      if (curves && (gap <= 1e-7 || trial.guess.splits.size() >= network_.inputs())) continue;
      const double loss = gap * (c < 0 || curves ? std::abs(c) : 0.2 * c);
      if (gap > 0 && loss >= 0)
        trial.loss[neuron] = static_cast<float>(std::clamp(loss, 1e-30, 1e30));
    }
  }
  for (const NeuronSplit& split : trial.guess.splits) dual_.prepare(split.neuron);
}

const Choice& Ascents::choice(const Target& target, const Guess& guess) {
  if (!in_lanes(target)) {
    Guess same = guess;
    dual_.prepare();
    dual_.improve(target, {0, 0}, same);
    return dual_.choice(same);
  }
  const Neurons& known = relaxation_.neurons();
  choice_.over.assign(known.size(), NAN);
  choice_.under = choice_.over;
  for (std::size_t neuron = 0; neuron < known.size(); ++neuron) {
    const float slope = guess.slope[neuron];
    if (known[neuron].gap > 0 && slope >= 0) choice_.under[neuron] = slope;
  }
  choice_.shift.assign(known.size(), 0);
  for (const NeuronSplit& split : guess.splits) {
    choice_.shift[split.neuron] += split.sign * split.multiplier;
  }
  return choice_;
}

void Ascents::prepare(const Trial* trials, std::size_t count, std::size_t nodes) {
  low_.assign(relaxation_.low().begin(), relaxation_.low().end());
  high_.assign(relaxation_.high().begin(), relaxation_.high().end());
  is_split_.assign(network_.neurons(), 0);
  for (std::size_t n = 0; n < count; ++n) {
    for (const NeuronSplit& split : trials[n].guess.splits) is_split_[split.neuron] = 1;
  }
  const auto narrow = [](double value) { return static_cast<float>(value); };
  tuned_ = 0;
  for (std::size_t k = 0; k < nodes; ++k) {
    const Layer& layer = network_.nodes[k];
    Part& part = parts_[k];
    part.steady.clear();
    part.tuned.clear();
    part.live.resize(layer.outputs);
    bool changed = false;
    for (std::size_t j = 0; j < layer.outputs; ++j) {
      const auto neuron = static_cast<std::uint32_t>(layer.first + j);
      const Neuron& at = relaxation_.neurons()[neuron];
      const bool is_tuned = at.gap > 0 || is_split_[neuron] != 0;
      const bool is_live = !relaxation_.is_aside(k) &&
                           (is_tuned || at.over != 0 || at.over_at != 0 || at.under_at != 0);
      changed |= std::exchange(part.live[j], is_live ? '\1' : '\0') != part.live[j];
      if (is_live && is_tuned) {
        place_[neuron] = tuned_++;
        part.tuned.push_back(
            {neuron, narrow(layer.activation.leak), narrow(layer.bias[j]), narrow(at.rounding)});
      } else if (is_live) {
        part.steady.push_back({neuron, narrow(at.under), narrow(at.under_at), narrow(at.over),
                               narrow(at.over_at), narrow(layer.bias[j]), narrow(at.rounding)});
      }
    }
    for (std::size_t later = k; changed && later < parts_.size(); ++later)
      parts_[later].is_arranged = false;
    if (!std::exchange(part.is_arranged, true)) arrange(k);
  }
}

// The weights between live neurons, in both directions.
void Ascents::arrange(std::size_t k) {
  const Layer& layer = network_.nodes[k];
  const auto is_live = [&](std::size_t value) {
    if (value < network_.inputs()) return true;
    const std::size_t neuron = value - network_.inputs(), from = network_.node_of(neuron);
    return parts_[from].live[neuron - network_.nodes[from].first] != 0;
  };
  std::vector<Blocks::Sum> forth, back;
  Rows in_back(network_.inputs() + layer.first, SIZE_MAX);
  for (std::size_t j = 0; j < layer.outputs; ++j) {
    if (parts_[k].live[j] == 0) continue;
    const auto neuron = static_cast<std::uint32_t>(layer.first + j);
    Blocks::Sum& sum = forth.emplace_back(Blocks::Sum{neuron, {}, {}});
    layer.each_term(j, [&](std::size_t value, double exact) {
      const float weight = std::abs(exact) < 1e-20 ? 0 : static_cast<float>(exact);
      if (!is_live(value) || (weight == 0 && !layer.is_dense())) return;
      if (in_back[value] == SIZE_MAX) {
        in_back[value] = back.size();
        back.push_back({static_cast<std::uint32_t>(value), {}, {}});
      }
      sum.from.push_back(static_cast<std::uint32_t>(value));
      sum.weights.push_back(weight);
      back[in_back[value]].from.push_back(neuron);
      back[in_back[value]].weights.push_back(weight);
    });
  }
  parts_[k].forth.arrange(std::move(forth));
  parts_[k].back.arrange(std::move(back));
}

}  // namespace search
