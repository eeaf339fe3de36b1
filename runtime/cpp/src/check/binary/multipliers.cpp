// On a region, each of these is at least 0:
//
//   1 - v^2                                                for every variable v
//   (1 + x) (z - above.low)    (1 + x) (above.high - z)    for an open neuron with the sign x
//   (1 - x) (z - below.low)    (1 - x) (below.high - z)    and the sum z
//   r^2 - |input - centre|^2                               for the sphere
//
// So a claim's margin is at least that margin less any non-negative multiples of them. What is left
// is a quadratic form, which squares.h bounds. Products arise only between neighbouring depths, so
// the odd depths are its core.
#include "check/binary/multipliers.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "check/binary/region.h"
#include "check/binary/squares.h"
#include "check/bounds.h"

namespace ouro::binary {
namespace {

constexpr std::size_t kMaxOpen = 4096, kMaxCaseNeurons = 12;

// square * v^2 + linear * v + product * v * (slopes of v's sum . the variables one depth up)
struct Factors {
  double square = 0, linear = 0, product = 0;
};

class Lagrangian {
 public:
  // The hints are taken in this order.
  Lagrangian(const Region& region, const std::optional<Sphere>& sphere, const Clause& clause,
             Proof& proof)
      : region_(region), proof_(proof) {
    for (std::size_t depth = 0; depth <= region.layers.size(); ++depth) {
      factors_.emplace_back(region.width(depth));
    }
    for (const Claim& claim : clause) add_margin(claim, clause.size() > 1 ? multiplier() : 1);
    if (sphere) take_sphere(*sphere, multiplier());
    for (std::vector<Factors>& level : factors_) {
      for (Factors& variable : level) {
        const double times = multiplier();
        variable.square += times;
        add_constant(-times);
      }
    }
    for (std::size_t k = 0; k < region.layers.size(); ++k) {
      for (std::size_t j = 0; j < region.layers[k].size(); ++j) take_neuron(k, j);
    }
  }

  double least(Work& work) const {
    std::vector<std::size_t> first(factors_.size());  // In the core, for odd depths.
    std::size_t core = 0;
    for (std::size_t depth = 1; depth < factors_.size(); depth += 2) {
      first[depth] = core;
      core += factors_[depth].size();
    }
    Squares form(core, work);
    form.add(core, core, constant_ - kGivenAway * size_);
    for (std::size_t depth = 0; depth < factors_.size(); ++depth) {
      for (std::size_t j = 0; j < factors_[depth].size(); ++j) {
        const Factors& own = factors_[depth][j];
        if (depth % 2 == 1) {
          form.add(first[depth] + j, first[depth] + j, own.square);
          form.add(first[depth] + j, core, own.linear);
          continue;
        }
        std::vector<double> products(core + 1);
        products[core] = own.linear;
        for (std::size_t i = 0; depth > 0 && i < factors_[depth - 1].size(); ++i) {
          products[first[depth - 1] + i] = own.product * slopes(depth, j)[i];
        }
        for (std::size_t n = 0; depth + 1 < factors_.size() && n < factors_[depth + 1].size();
             ++n) {
          products[first[depth + 1] + n] = factors_[depth + 1][n].product * slopes(depth + 1, n)[j];
        }
        form.add_outer(own.square, products);
      }
    }
    return form.least();
  }

 private:
  const std::vector<double>& slopes(std::size_t depth, std::size_t j) const {
    return region_.layers[depth - 1][j].sum.slopes;
  }

  double multiplier() {
    const double hint = proof_.hint();
    if (hint < 0) proof_.reject("a multiplier is negative");
    return hint;
  }

  void add_constant(double term) {
    constant_ += term;
    size_ += std::abs(term);
  }

  // Adds factor * sum, and returns the size of the sum.
  double add_sum(std::size_t depth, const Sum& sum, double factor) {
    constant_ += factor * sum.constant;
    double size = std::abs(sum.constant);
    for (std::size_t i = 0; i < sum.slopes.size(); ++i) {
      factors_[depth][i].linear += factor * sum.slopes[i];
      size += std::abs(sum.slopes[i]);
    }
    return size;
  }

  // If the sum of multiplier * (terms - bound) is above 0, then some claim has terms > bound.
  void add_margin(const Claim& claim, double times) {
    add_constant(-times * claim.bound.enclosure().high);
    for (const Term& term : claim.terms) {
      const Output& output = region_.outputs[term.variable];
      const double factor = times * term.coefficient.nearest();
      const double size = add_sum(region_.layers.size(), output.sum, factor);
      size_ += std::abs(factor) * size;
      add_constant(-std::abs(factor) * output.rounding);
    }
  }

  void take_sphere(const Sphere& sphere, double times) {
    add_constant(-times * sphere.radius * sphere.radius);
    for (std::size_t i = 0; i < sphere.centre.size(); ++i) {
      const double shift = region_.middle[i] - sphere.centre[i], radius = region_.radius[i];
      constant_ += times * shift * shift;
      factors_[0][i].linear += 2 * times * shift * radius;
      factors_[0][i].square += times * radius * radius;
      size_ += times * (std::abs(shift) + radius) * (std::abs(shift) + radius);
    }
  }

  // The four products of a neuron come to (on_sum + on_product * x) z + on_sign * x + a constant.
  void take_neuron(std::size_t k, std::size_t j) {
    const OpenNeuron& neuron = region_.layers[k][j];
    double on_sum = 0, on_product = 0, on_sign = 0, total = 0;
    for (const double side : {1.0, -1.0}) {
      const Interval& range = side > 0 ? neuron.above : neuron.below;
      const double at_low = multiplier(), at_high = multiplier();
      const double ends = at_low * range.low - at_high * range.high;
      on_sum += at_high - at_low;
      on_product += side * (at_high - at_low);
      on_sign += side * ends;
      constant_ += ends;
      total += at_low + at_high;
      size_ += 2 * (at_low + at_high) * std::max(std::abs(range.low), std::abs(range.high));
    }
    const double size = add_sum(k, neuron.sum, on_sum);
    size_ += 2 * total * size;
    factors_[k + 1][j].linear += on_sign + on_product * neuron.sum.constant;
    factors_[k + 1][j].product = on_product;
  }

  const Region& region_;
  Proof& proof_;
  std::vector<std::vector<Factors>> factors_;  // For each depth.
  double constant_ = 0;
  double size_ = 0;  // Of all terms that were added up, with every variable at 1.
};

// A count, and then that many neurons.
std::vector<bool> read_open(const Network& network, Proof& proof) {
  std::size_t hidden = 0;
  for (std::size_t k = 0; k + 1 < network.nodes.size(); ++k) hidden += network.nodes[k].outputs;
  std::vector<bool> open(hidden);
  for (std::size_t n = proof.operand(kMaxOpen + 1, "more than 4096 neurons are open"); n > 0; --n) {
    open[proof.operand(hidden, "an open neuron is not a hidden one")] = true;
  }
  return open;
}

// Every way to give signs to some neurons of the first layer. Each input falls under one of them.
class Cases {
 public:
  // Reads a count, and then that many neurons.
  Cases(const Layer& first, Proof& proof)
      : signs_(first.outputs), step_(first.parameters.first == 0 ? 1 : 2) {
    listed_.resize(proof.operand(kMaxCaseNeurons + 1, "cases go over more than 12 neurons"));
    for (std::size_t& j : listed_) {
      j = proof.operand(first.outputs, "a neuron of the cases is not in the first layer");
      if (signs_[j]) proof.reject("the cases name a neuron twice");
      signs_[j] = -1;
    }
  }

  const Signs& signs() const { return signs_; }

  // Counts up, the first neuron fastest.
  bool advance() {
    for (const std::size_t j : listed_) {
      const double next = signs_[j].value_or(-1) + step_;
      signs_[j] = next > 1 ? -1 : next;
      if (next <= 1) return true;
    }
    return false;
  }

 private:
  std::vector<std::size_t> listed_;
  Signs signs_;
  double step_;
};

// Charges for Lagrangian's constructor, and keeps its sums within the length that squares.h allows.
void charge_for(const Clause& clause, const Region& region, Work& work) {
  std::size_t terms = 0, cost = 0;
  for (const Claim& claim : clause) terms += claim.terms.size();
  if (terms > 4096) throw Error(OURO_ERROR_LIMIT, "a clause has more than 4096 terms");
  for (std::size_t depth = 0; depth <= region.layers.size(); ++depth) {
    const std::size_t sums = depth < region.layers.size() ? region.width(depth + 1) : terms;
    cost += (region.width(depth) + 64) * (sums + 16);
  }
  work.spend(8 * cost + 1024 * terms);
}

void check_clause(const Region& region, const std::optional<Sphere>& sphere, const Clause& clause,
                  Proof& proof, Work& work) {
  charge_for(clause, region, work);
  const double least = Lagrangian(region, sphere, clause, proof).least(work);
  if (!std::isfinite(least)) proof.reject("the matrix is not positive semidefinite");
  if (!(least > 0)) proof.reject("the multipliers do not prove the claim");
}

}  // namespace

void check_by_multipliers(const Bundle& bundle, const Spec& spec, const Box& domain, Proof& proof,
                          Work& work) {
  const SpecSet& set = bundle.specs;
  work.spend(512 * domain.size());
  const auto sphere = spec.region.ball ? std::optional<Sphere>(*spec.region.ball) : std::nullopt;
  std::vector<bool> whole;
  for (const Input& input : set.inputs) whole.push_back(input.integer);
  for (std::size_t number = 0; number < spec.region.boxes.size(); ++number) {
    const std::vector<Clause> clauses = clauses_of(spec, number, set.outputs.size());
    const auto leaf = [&](const Box& box, bool skipped) {
      if (skipped) proof.reject("a leaf is skipped");
      Cases cases(bundle.network.nodes.front(), proof);
      do {
        const std::vector<bool> open = read_open(bundle.network, proof);
        const auto region = region_of(bundle, box, sphere, cases.signs(), open, work);
        if (!region) proof.reject("a neuron that is not listed as open may change its sign");
        for (const Clause& clause : clauses) check_clause(*region, sphere, clause, proof, work);
      } while (cases.advance());
      return true;
    };
    Box box = narrowed(domain, spec.region.boxes[number]);
    proof.fold(box, whole, leaf, [](std::size_t, bool, bool) { return true; });
  }
}

}  // namespace ouro::binary
