#include "check/joint.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "check/assumptions.h"
#include "check/input_curves.h"
#include "error.h"

namespace ouro {
namespace {

constexpr std::size_t kMaxAssumedTerms = 65536;  // Each clause has a copy of every assumption.

// As the search has it, so that both bound the same graph.
double stand_in(const Input& input) {
  const double low = input.range.low.nearest(), high = input.range.high.nearest();
  const double gap = std::max((high - low) / 8, std::abs(high) * 0x1p-20);
  return high + (input.integer || gap == 0 ? 1 : gap);
}

class Builder : Assembler {
 public:
  Builder(Joint& joint, const Bundle& first, const Bundle& second, const Spec& spec,
          std::size_t box, Work& work)
      : Assembler(joint, first.specs.inputs.size() + spec.moves.size(), work),
        joint_(joint),
        runs_{&first, &second},
        set_(first.specs),
        spec_(spec) {
    work.spend(4096 * (set_.inputs.size() + spec.moves.size()));
    joint.root = narrowed(enclose_domain(set_), spec.region.boxes[box]);
    for (const Input& input : set_.inputs) add_variable(input);
    for (const Move& move : spec.moves) {
      add_variable(set_.inputs[move.input]);
      joint.root.push_back(move.is_free() ? joint.root[move.input] : changes_of(move));
    }
    for (Value i = 0; i < set_.inputs.size(); ++i) given_[0].push_back(variable(i));
    given_[1] = given_[0];
    for (std::size_t k = 0; k < spec.moves.size(); ++k) {
      move(spec.moves[k], static_cast<Value>(set_.inputs.size() + k));
    }
  }

  void add_runs(const std::vector<Pair>& pairs) {
    for (const Pair& pair : pairs) {
      if (!(pair.a < pair.b && 0x1p-64 < pair.scale && pair.scale < 0x1p64)) unpaired();
      paired_[pair.b] = pair;
      paired_.emplace(pair.a, Pair{pair.a, pair.a, 0});
    }
    const Values first = features(0);
    const auto add_next = [&](const Layer& layer, const Step& step) {
      const Value added = add_node(layer, step);
      neurons_ += layer.outputs;
      return added;
    };
    outputs_[0] = add_network(*runs_[0], first, add_next);
    if (spec_.two_runs) outputs_[1] = add_network(*runs_[1], features(1), add_next);
  }

  // "If the assumptions hold then a claim does" is "a claim holds, or an assumption fails".
  void add_claims(std::size_t box) {
    Clause failures;
    for (const Claim& claim : spec_.assume) add_failure(claim, failures);
    for (const Claim& claim : set_.assume) {
      add_failure(claim, failures);
      const auto moves = [&](const Term& t) { return is_moved(set_.input_of(t)); };
      if (std::any_of(claim.terms.begin(), claim.terms.end(), moves)) {
        add_failure(set_.of_second_run(claim), failures);
      }
    }
    std::size_t terms = 0;
    for (const Claim& failure : failures) terms += failure.terms.size();
    work_.spend(1024 * set_.outputs.size() * (1 + spec_.claims.class_in.size()));
    for (const Clause& clause : clauses_of(spec_, box, set_.outputs.size())) {
      Clause& own = joint_.clauses.emplace_back();
      Values flags;
      for (const Claim& claim : clause) own.push_back(lowered(claim, false, flags));
      for (const Value flag : flags) own.push_back({{{flag, Decimal::of(2)}}, Decimal::of(1)});
      work_.spend(4096 * terms);
      if ((terms_ += terms) > kMaxAssumedTerms)
        throw Error(OURO_ERROR_LIMIT, "too many assumptions for so many claims");
      own.insert(own.end(), failures.begin(), failures.end());
    }
    add_rows(last_);
  }

 private:
  struct Unit {
    Value sum, value;  // Only a neuron that is to have a twin needs its sum.
  };

  // An input of one run. `placed` is its value, or the stand-in or more if `flag` is 1.
  struct Given {
    Value value, placed;
    std::optional<Value> flag;
    enum class How { kSame, kFree, kNear } how = How::kSame;  // As against the first run.
  };

  [[noreturn]] static void unpaired() {
    throw Error(OURO_ERROR_PROOF, "two neurons cannot be a pair");
  }

  void add_variable(const Input& input) {
    joint_.whole.push_back(input.integer);
    joint_.tops.push_back(input.range.high.enclosure().high);
    joint_.stand_ins.push_back(stand_in(input));
  }

  Interval present_part(std::size_t i) const {
    const Interval& side = joint_.root[i];
    return {std::min(side.low, joint_.tops[i]), std::min(side.high, joint_.tops[i])};
  }

  // It may hold more than the move allows, and is never empty.
  Interval changes_of(const Move& move) const {
    const auto [low, high] = present_part(move.input);
    const double width = add_up(high, -low);
    Interval own{move.least ? move.least->enclosure().low : -width,
                 move.most ? move.most->enclosure().high : width};
    if (set_.inputs[move.input].integer) own = {std::ceil(own.low), std::floor(own.high)};
    own = {std::clamp(own.low, -width, width), std::clamp(own.high, -width, width)};
    return {std::min(own.low, own.high), own.high};
  }

  Given variable(Value v) {
    if (!has_missing(joint_.root[v])) return {v, v, {}};
    return {v, v, add_curve({{v}, {1}}, {{joint_.tops[v], joint_.stand_ins[v]}, {0, 1}})};
  }

  // Every second input that the move allows is x + change for some change. Holding that inside the
  // box alters none of those, and makes the others such inputs too.
  void move(const Move& move, Value v) {
    Given& own = given_[1][move.input];
    if (move.is_free()) {
      own = variable(v);
      own.how = Given::How::kFree;
      return;
    }
    const auto [low, high] = present_part(move.input);
    Points held{{low}, {low}};
    if (low < high) held = {{low, high}, {low, high}};
    const Unit before = add_neuron({{own.value}, {1}}, held);
    const Value moved = add_twin(add_neuron({{own.value, v}, {1, 1}}, held), before, held);
    own.value = own.placed = moved;
    own.how = Given::How::kNear;
    const double far = 2 * (joint_.stand_ins[v] - low);
    if (own.flag) own.placed = add_rows({{{moved, *own.flag}, {1, far}}});
  }

  bool is_moved(std::size_t i) const { return given_[1][i].how != Given::How::kSame; }

  Unit add_neuron(const Row& row, const Points& points) {
    const Value sum = add_rows({row});
    return {sum, add_curve({{sum}, {1}}, points)};
  }

  // `curve` and `like` say which curve all of them have. Returns what to read in place of the b.
  struct Twins {
    Unit b, a;
    double scale;
  };
  Value add_twins(const std::vector<Twins>& all, Step curve, const Layer& like) {
    std::vector<Row> apart, twins;
    for (const auto& [b, a, scale] : all) {
      const auto wedge = static_cast<Value>(values() + apart.size());
      apart.push_back({{b.value, a.value, b.sum, a.sum}, {0, 0, scale != 0 ? 1.0 : 0.0, -scale}});
      twins.push_back({{b.value, a.value, b.sum, a.sum, wedge}, {scale}});
    }
    curve.role = Step::Role::kApart;
    add_rows(apart, curve, like);
    curve.role = Step::Role::kTwin;
    return add_rows(twins, curve, like);
  }

  Value add_twin(const Unit& b, const Unit& a, const Points& points) {
    return add_twins({{b, a, 1}}, {Step::Role::kTwin, {}, {}, points}, {});
  }

  // What a run's first node reads. The second run shares what it can with the first.
  Values features(std::size_t run) {
    const Bundle& bundle = *runs_[run];
    const bool is_again = run == 1 && runs_[0] == runs_[1];
    Values found;
    std::vector<Row> rows;
    for (std::size_t i = 0; i < set_.inputs.size(); ++i) {
      const Value x = given_[run][i].placed;
      const bool is_shared = is_again && !is_moved(i);
      if (bundle.encoder.empty()) {
        if (given_[run][i].flag) throw Error(OURO_ERROR_FORMAT, "a missing value needs an encoder");
        found.push_back(is_shared ? centred_[i] : static_cast<Value>(values() + rows.size()));
        if (is_shared) continue;
        const auto [weight, bias, deviation] = centring(bundle, i);
        rows.push_back({{x}, {weight}, bias, deviation});
        continue;
      }
      for (std::size_t f = 0; f < bundle.encoder[i].features; ++f) {
        const std::optional<double> absent =
            has_missing(joint_.root[i]) ? std::optional(joint_.stand_ins[i]) : std::nullopt;
        work_.spend(512 * bundle.encoder[i].knots.size());
        const Points points = feature_curve(bundle, i, f, joint_.tops[i], absent);
        found.push_back(is_shared ? curves_[{i, f}].second.value : feature(run, i, f, points));
      }
    }
    if (!rows.empty()) add_rows(rows);
    if (run == 0) centred_ = found;
    return found;
  }

  Value feature(std::size_t run, std::size_t i, std::size_t f, const Points& points) {
    const Row x{{given_[run][i].placed}, {1}};
    const bool is_near = runs_[0] == runs_[1] && given_[1][i].how == Given::How::kNear;
    const auto first = curves_.find({i, f});
    if (run == 0) {
      const Unit own = is_near ? add_neuron(x, points) : Unit{0, add_curve(x, points)};
      curves_[{i, f}] = {points, own};
      return own.value;
    }
    if (is_near) return add_twin(add_neuron(x, points), first->second.second, points);
    if (first != curves_.end() && !is_moved(i)) {
      const auto& [theirs, neuron] = first->second;
      if (const std::optional<Points> change = change_of_curve(theirs, points)) {
        return add_rows({{{neuron.value, add_curve(x, *change)}, {1, 1}}});
      }
    }
    return add_curve(x, points);
  }

  // A node with a neuron of some pair gives its sums first, and then their curve.
  Value add_node(const Layer& layer, Step step) {
    const auto first = paired_.lower_bound(neurons_);
    const auto end = paired_.lower_bound(neurons_ + layer.outputs);
    if (first == end) return add(layer, step);
    step.role = Step::Role::kSums;
    const Value sums = add(layer, step);
    std::vector<Row> copies;
    for (Value j = 0; j < layer.outputs; ++j) copies.push_back({{sums + j}, {1}});
    Step curve{Step::Role::kAffine, {}, {}, {}, step.arithmetic};
    const Value curved = add_rows(copies, curve, layer);

    std::vector<Twins> twins;
    for (Value j = 0; j < layer.outputs; ++j) {
      twins.push_back({{sums + j, curved + j}, {sums + j, curved + j}, 0});
      split_[neurons_ + j] = {twins.back().b, layer.activation, layer.parameters};
    }
    bool any = false;
    for (auto each = first; each != end; ++each) {
      const auto [b, a, scale] = each->second;
      if (scale == 0) continue;
      const auto& [neuron, activation, parameters] = split_.at(a);
      const bool scales = activation == Activation::kRelu || activation == Activation::kLeakyRelu;
      if (activation != layer.activation || parameters.first != layer.parameters.first ||
          parameters.second != layer.parameters.second || (scale != 1 && !scales)) {
        unpaired();
      }
      twins[b - neurons_].a = neuron;
      twins[b - neurons_].scale = scale;
      any = true;
    }
    if (runs_[0]->arithmetic != Arithmetic::kReal) curve.arithmetic = runs_[0]->arithmetic;
    return any ? add_twins(twins, curve, layer) : curved;
  }

  Value add_column(const Joint::Column& column, const Row& row) {
    if (last_.size() == kMaxSparseWidth) throw Error(OURO_ERROR_LIMIT, "too many terms");
    joint_.columns.push_back(column);
    last_.push_back(row);
    return static_cast<Value>(last_.size() - 1);
  }

  // Each term on an input gets a column of its own, so that no two share their leeway. `flags` gets
  // the columns that say whether those inputs are missing.
  Claim lowered(const Claim& claim, bool is_assumed, Values& flags) {
    Claim own = claim;
    for (Term& term : own.terms) {
      const std::size_t variable = term.variable, run = variable / set_.variables();
      work_.spend(4096 + (is_assumed && runs_[run]->integers ? 4096 * claim.terms.size() : 0));
      if (!set_.is_input(term)) {
        const Row row{{outputs_[run][variable % set_.variables()]}, {1}};
        if (known_.count(variable) == 0) known_[variable] = add_column({variable, false}, row);
        term.variable = known_[variable];
        continue;
      }
      const Given& given = given_[run][set_.input_of(term)];
      const Deviation off = leeway(claim, is_assumed, term, *runs_[run]);
      term.variable = add_column({variable, false}, {{given.value}, {1}, 0, off});
      if (given.flag) flags.push_back(add_column({variable, true}, {{*given.flag}, {1}}));
    }
    return own;
  }

  // It fails if it is on the wrong side, strictly, and if none of its inputs is missing. A flag's
  // factor is larger than all the rest can be with no leeway, so one flag rules that out.
  void add_failure(const Claim& claim, Clause& failures) {
    Values flags;
    Claim own = lowered(claim, true, flags);
    double size = std::abs(claim.bound.nearest());
    for (std::size_t k = 0; k < own.terms.size(); ++k) {
      const std::size_t i = set_.input_of(claim.terms[k]);
      const double low = set_.inputs[i].range.low.nearest();
      size += std::abs(own.terms[k].coefficient.nearest()) *
              (largest_size({low, joint_.stand_ins[i]}) + 1);
      own.terms[k].coefficient = -own.terms[k].coefficient;
    }
    const int power = static_cast<int>(std::ceil(std::log10(size))) + 1;
    for (const Value flag : flags) own.terms.push_back({flag, Decimal::of(-1, power)});
    failures.push_back({own.terms, -own.bound, true});
  }

  struct Split {
    Unit neuron;
    Activation activation;
    Parameters parameters;
  };

  Joint& joint_;
  const Bundle* runs_[2];
  const SpecSet& set_;
  const Spec& spec_;
  std::size_t neurons_ = 0, terms_ = 0;  // So far.
  std::vector<Given> given_[2];
  Values centred_, outputs_[2];
  // The first run's features, by their input and their place in its table.
  std::map<std::pair<std::size_t, std::size_t>, std::pair<Points, Unit>> curves_;
  std::map<std::size_t, Pair> paired_;  // By neuron. One that is only an `a` has the scale 0.
  std::map<std::size_t, Split> split_;
  std::map<std::size_t, Value> known_;  // The column of each output.
  std::vector<Row> last_;
};

}  // namespace

Joint::Joint(const Bundle& first, const Bundle& second, const Spec& spec, std::size_t box,
             const std::vector<Pair>& pairs, Work& work) {
  if (first.network.is_binary() || second.network.is_binary() || !spec.claims.bounds.empty() ||
      spec.loop) {
    throw Error(OURO_ERROR_PROOF, "the method of proof does not suit this network or spec");
  }
  if (second.specs.variables() != first.specs.variables() ||
      second.specs.outputs.size() != first.specs.outputs.size()) {
    throw Error(OURO_ERROR_FORMAT, "the two networks differ in their inputs or outputs");
  }
  Builder builder(*this, first, second, spec, box, work);
  builder.add_runs(pairs);
  builder.add_claims(box);
}

}  // namespace ouro
