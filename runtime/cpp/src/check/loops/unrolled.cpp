#include "check/loops/unrolled.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <map>
#include <optional>
#include <utility>

#include "check/input_curves.h"
#include "check/loops/curves.h"
#include "error.h"

namespace ouro {
namespace {

// A weight is the quotient of two decimals' nearest doubles, which is off by less than this share.
constexpr float kWeightShare = 0x1p-50F;
constexpr std::size_t kMaxClaims = 1 << 18;

// Of one step: the disturbances, and what each floor takes away.
std::size_t pushes_of(const Loop& loop) {
  const auto is_floor = [](const Formula& each) { return each.op == Formula::Op::kFloor; };
  const auto floors = std::count_if(loop.formulas.begin(), loop.formulas.end(), is_floor);
  return loop.disturbances.size() + static_cast<std::size_t>(floors);
}

// That `sign` times the variable is at least the bound.
Clause at_least(std::size_t variable, int sign, const Decimal& bound) {
  return {Claim{{Term{variable, Decimal::of(sign)}}, bound}};
}

// At least how far x is from `inverse` times its place y, for each state.
//
// Let E = I - inverse axes, so that x = inverse y + E x. If no row of E adds up to more than 1/2 in
// size, then no |x_i| is above twice the largest |(inverse y)_i|.
std::vector<double> errors_of_inverse(const StateSet& set, Work& work) {
  const std::size_t count = set.box.size();
  work.spend(64 * count * count * count);
  std::vector<double> errors(count);
  double largest = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const double* const row = &set.inverse[i * count];
    double size = 0;
    for (std::size_t j = 0; j < count; ++j) {
      Interval entry = i == j ? Interval{-1, -1} : Interval{};
      for (std::size_t k = 0; k < count; ++k) {
        entry = {add_down(entry.low, multiply_down(row[k], set.axes[k * count + j])),
                 add_up(entry.high, multiply_up(row[k], set.axes[k * count + j]))};
      }
      errors[i] = add_up(errors[i], largest_size(entry));
      size = add_up(size, multiply_up(std::abs(row[j]), largest_size(set.box[j])));
    }
    if (!(errors[i] <= 0.5 && size < 0x1p120)) {
      throw Error(OURO_ERROR_PROOF, "a set's axes have no inverse, or its states are too large");
    }
    largest = std::max(largest, size);
  }
  for (double& error : errors) error = multiply_up(error, 2 * largest);
  return errors;
}

class Unroller : Assembler {
 public:
  Unroller(Unrolled& made, const Bundle& bundle, const Loop& loop, const Limits& limits,
           const Stage& stage, Work& work)
      : Assembler(made, loop.states.size() + (stage.steps + 1) * pushes_of(loop), work),
        made_(made),
        bundle_(bundle),
        loop_(loop),
        limits_(limits),
        stage_(stage) {}

  void build() {
    enter_set();
    Clause outside;
    for (const Value room : rooms_to_faces(stage_.from)) {
      outside.push_back({{{room, Decimal::of(-1)}}, Decimal(), true});
    }
    for (std::size_t step = 0;; ++step) {
      claim_goals(step);
      if (step == stage_.steps) break;
      take_step();
    }
    if (stage_.to != nullptr) claim_landing(*stage_.to);
    // With no clause, no tree would have to show that each formula has a value.
    if (made_.clauses.empty()) made_.clauses = {at_least(add_column({{states_}, {0}, 1}), 1, {})};
    count(made_.clauses.size() * outside.size());
    for (Clause& clause : made_.clauses)
      clause.insert(clause.end(), outside.begin(), outside.end());
    add_rows(columns_);
  }

 private:
  static Row copy(Value value) { return {{value}, {1}}; }

  Row of_states(const double* weights, double sign = 1, double bias = 0) const {
    Row row{{}, {}, bias};
    for (Value i = 0; i < loop_.states.size(); ++i) {
      row.columns.push_back(states_ + i);
      row.weights.push_back(sign * weights[i]);
    }
    return row;
  }

  void enter_set() {
    const StateSet& set = stage_.from;
    std::vector<Row> rows;
    for (const double error : errors_of_inverse(set, work_)) {
      rows.push_back(of_states(&set.inverse[rows.size() * set.box.size()]));
      if (error > 0) rows.back().deviation.amount = to_float32(1.001 * error + FLT_MIN);
    }
    set_states(rows);
  }

  void set_states(const std::vector<Row>& rows) {
    work_.spend(16 * loop_.quantities());
    states_ = add_rows(rows, Step::of(Step::Shape::kState));
    known_.assign(loop_.quantities(), std::nullopt);
    columns_of_step_.clear();
    for (Value i = 0; i < loop_.states.size(); ++i) known_[i] = states_ + i;
    for (std::size_t k = 0; k < loop_.disturbances.size(); ++k) {
      known_[loop_.states.size() + k] = add_push(enclosure(loop_.disturbances[k].range));
    }
    for (std::size_t k = loop_.first_formula(); k < loop_.quantities(); ++k) {
      if (formula(k).op == Formula::Op::kFloor) fractions_[k] = add_push({0, 1});
    }
  }

  Value add_push(const Interval& range) {
    made_.pushes.push_back(range);
    return static_cast<Value>(loop_.states.size() + made_.pushes.size() - 1);
  }

  // The network's answers stand for the runtime's only where its inputs are in the domain. That is
  // one of the claims, so by induction on the steps they always are.
  void take_step() {
    Values features;
    std::vector<Row> centred, next;
    prepare(loop_.inputs);
    for (std::size_t i = 0; i < loop_.inputs.size(); ++i) {
      const Value x = value(loop_.inputs[i]);
      if (bundle_.encoder.empty()) {
        const auto [weight, bias, deviation] = centring(bundle_, i);
        centred.push_back({{x}, {weight}, bias, deviation});
        continue;
      }
      for (std::size_t f = 0; f < bundle_.encoder[i].features; ++f) {
        work_.spend(512 * bundle_.encoder[i].knots.size());
        features.push_back(add_curve(copy(x), feature_curve(bundle_, i, f, 0, std::nullopt)));
      }
    }
    const Value first = centred.empty() ? 0 : add_rows(centred);
    for (Value i = 0; i < centred.size(); ++i) features.push_back(first + i);
    const Values outputs = add_network(bundle_, features, [&](Layer layer, Step step) {
      return add(std::move(layer), std::move(step));
    });
    std::copy(outputs.begin(), outputs.end(), &known_[loop_.first_output()]);
    claim_all(during_);
    prepare(loop_.next);
    for (const std::size_t quantity : loop_.next) next.push_back(row(quantity));
    set_states(next);
  }

  // Adds the nodes for all that those quantities depend on. A sum waits until it must be a value.
  void prepare(const std::vector<std::size_t>& wanted) {
    std::vector<bool> is_needed(loop_.quantities());
    for (const std::size_t quantity : wanted) is_needed[quantity] = true;
    for (std::size_t k = loop_.quantities(); k-- > loop_.first_formula();) {
      work_.spend(16 + 16 * formula(k).of.size());
      if (!is_needed[k] || known_[k]) continue;
      for (const std::size_t operand : formula(k).of) is_needed[operand] = true;
    }
    for (std::size_t k = loop_.first_formula(); k < loop_.quantities(); ++k) {
      if (!is_needed[k] || known_[k]) continue;
      if (formula(k).op != Formula::Op::kSum) {
        known_[k] = add_function(k);
        continue;
      }
      for (const std::size_t operand : formula(k).of) value(operand);
    }
  }

  const Formula& formula(std::size_t quantity) const {
    return loop_.formulas[quantity - loop_.first_formula()];
  }

  // These two take a quantity that has been prepared.
  Value value(std::size_t quantity) {
    if (!known_[quantity]) known_[quantity] = add_rows({row(quantity)});
    return known_[quantity].value();
  }

  Row row(std::size_t quantity) const {
    if (known_[quantity]) return copy(known_[quantity].value());
    const Formula& sum = formula(quantity);
    work_.spend(4096 * (sum.of.size() + 1));
    const double over = sum.over.nearest();
    Row made{{}, {}, sum.plus.nearest() / over, {kWeightShare, 0}};
    if (sum.of.empty()) return {{states_}, {0}, made.bias, made.deviation};
    for (std::size_t k = 0; k < sum.of.size(); ++k) {
      made.columns.push_back(known_[sum.of[k]].value());
      made.weights.push_back(sum.weights[k].nearest() / over);
    }
    return made;
  }

  Value add_activation(const Row& sum, Activation activation, float parameter = 0) {
    return add_rows({sum}, {}, {0, 0, {}, {}, activation, {parameter, 0}});
  }

  Value add_function(std::size_t quantity) {
    const Formula& own = formula(quantity);
    const std::size_t x = own.of.front(), y = own.of.back();
    switch (own.op) {
      case Formula::Op::kProduct: {
        Layer layer{2, 1, {}, {}};
        layer.op = Operator::kProduct;
        layer.columns = {value(x), value(y)};
        return add(std::move(layer), {Step::Role::kOwn});
      }
      case Formula::Op::kMin:
      case Formula::Op::kMax: {  // With s = 1 or -1, it is y + s relu(s (x - y)).
        const double sign = own.op == Formula::Op::kMax ? 1 : -1;
        const Row gap{{value(x), value(y)}, {sign, -sign}};
        return add_rows({{{value(y), add_activation(gap, Activation::kRelu)}, {1, sign}}});
      }
      case Formula::Op::kPower: {
        // The ReLU changes nothing that is never negative, but keeps a root's bounds from below 0.
        const bool is_held = own.exponent == 0.5F && limits_.imply(at_least(x, 1, {}));
        const Row base = is_held ? copy(add_activation(row(x), Activation::kRelu)) : row(x);
        return add_activation(base, Activation::kPower, own.exponent);
      }
      case Formula::Op::kExp:
        return add_activation(row(x), Activation::kExp, FLT_MAX);
      case Formula::Op::kLog:
        return add_activation(row(x), Activation::kLog);
      case Formula::Op::kTanh:
        return add_activation(row(x), Activation::kTanh);
      case Formula::Op::kSigmoid:
        return add_activation(row(x), Activation::kSigmoid);
      case Formula::Op::kSin:
        return add_rows({row(x)}, Step::of(Step::Shape::kSine));
      case Formula::Op::kCos:  // The bias is within the share of a quarter turn.
        return add_rows({{{value(x)}, {1}, Sine::kTurn / 4, {kWeightShare, 0}}},
                        Step::of(Step::Shape::kSine));
      case Formula::Op::kFloor:  // It is x less some number from 0 to 1.
        return add_rows({{{value(x), fractions_.at(quantity)}, {1, -1}}});
      case Formula::Op::kSum:
        break;
    }
    throw Error(OURO_ERROR_PROOF, "a sum is no function");
  }

  Value add_column(Row own) {
    if (columns_.size() == kMaxSparseWidth) throw Error(OURO_ERROR_LIMIT, "too many terms");
    columns_.push_back(std::move(own));
    return static_cast<Value>(columns_.size() - 1);
  }

  void count(std::size_t claims) {
    work_.spend(4096 * claims);
    if ((claims_ += claims) > kMaxClaims) throw Error(OURO_ERROR_LIMIT, "too many claims");
  }

  // Claims what is due on the states of this step, and notes what is due during it.
  void claim_goals(std::size_t step) {
    const std::uint64_t time = stage_.time + step;
    const bool is_last = step == stage_.steps;
    std::vector<Clause> on_states;
    during_.clear();
    const auto note = [&](const Clause& clause) {
      for (const Claim& claim : clause) count(claim.terms.size());
      (loop_.is_on_states(clause) ? on_states : during_).push_back(clause);
    };
    for (const Goal& goal : loop_.goals) {
      work_.spend(64);
      const bool is_due =
          (stage_.repeats || goal.first <= time) && time <= goal.last.value_or(time);
      if (is_due) std::for_each(goal.then.begin(), goal.then.end(), note);
    }
    if (!is_last || stage_.to != nullptr) {
      for (const Clause& clause : in_domain(loop_, bundle_.specs)) note(clause);
    }
    is_start_ = time == 0;
    if (step > 0 || is_start_) claim_all(on_states);
  }

  // A clause that the limits imply is left out. Its formulas stay, since they must have values.
  void claim_all(const std::vector<Clause>& clauses) {
    std::vector<std::size_t> named;
    for (const Clause& clause : clauses) {
      for (const Claim& claim : clause) {
        for (const Term& term : claim.terms) named.push_back(term.variable);
      }
    }
    prepare(named);
    if (is_start_ && !at_start_) at_start_.emplace(Limits::at_start(loop_, work_));
    const Limits& limits = is_start_ && at_start_ ? *at_start_ : limits_;
    for (Clause clause : clauses) {
      if (limits.imply(clause)) continue;
      for (Claim& claim : clause) {
        for (Term& term : claim.terms) {
          const auto [place, is_new] = columns_of_step_.try_emplace(term.variable);
          if (is_new) place->second = add_column(row(term.variable));
          term.variable = place->second;
        }
      }
      made_.clauses.push_back(std::move(clause));
    }
  }

  // A column for each face, with its end less face . x.
  Values rooms_to_faces(const StateSet& set) {
    const std::size_t count = loop_.states.size();
    Values rooms;
    for (std::size_t at = 0; at < set.faces.size(); at += count + 1) {
      rooms.push_back(add_column(of_states(&set.faces[at], -1, set.faces[at + count])));
    }
    return rooms;
  }

  void claim_landing(const StateSet& set) {
    std::vector<Clause> places;
    for (std::size_t at = 0; at < set.axes.size(); at += loop_.states.size()) {
      const Value place = add_column(of_states(&set.axes[at]));
      for (const int sign : {1, -1}) places.push_back(at_least(place, sign, {}));
    }
    made_.clauses.insert(made_.clauses.begin(), places.begin(), places.end());
    for (const Value room : rooms_to_faces(set)) made_.clauses.push_back(at_least(room, 1, {}));
  }

  Unrolled& made_;
  const Bundle& bundle_;
  const Loop& loop_;
  const Limits& limits_;
  const Stage& stage_;
  std::optional<Limits> at_start_;
  std::vector<Row> columns_;  // The graph's outputs.
  std::size_t claims_ = 0;
  // Of the present step.
  bool is_start_ = false;
  Value states_ = 0;  // The first of them. Before the first step, that is the first input.
  std::vector<std::optional<Value>> known_;
  std::map<std::size_t, Value> columns_of_step_, fractions_;  // By quantity.
  std::vector<Clause> during_;
};

}  // namespace

std::vector<Clause> in_domain(const Loop& loop, const SpecSet& set) {
  std::vector<Clause> clauses;
  for (std::size_t i = 0; i < loop.inputs.size(); ++i) {
    clauses.push_back(at_least(loop.inputs[i], 1, set.inputs[i].range.low));
    clauses.push_back(at_least(loop.inputs[i], -1, -set.inputs[i].range.high));
  }
  return clauses;
}

StateSet StateSet::initial(const Loop& loop) {
  const std::size_t count = loop.states.size();
  StateSet set{{}, std::vector<double>(count * count), {}, {}};
  for (std::size_t i = 0; i < count; ++i) {
    set.box.push_back(enclosure(loop.states[i].range));
    set.axes[i * count + i] = 1;
  }
  set.inverse = set.axes;
  return set;
}

Unrolled::Unrolled(const Bundle& bundle, const Loop& loop, const Limits& limits, const Stage& stage,
                   Work& work) {
  const auto is_whole = [](const Input& input) { return input.integer; };
  if (bundle.network.is_binary() ||
      std::any_of(bundle.specs.inputs.begin(), bundle.specs.inputs.end(), is_whole)) {
    throw Error(OURO_ERROR_PROOF, "a controller is binary, or has an integer input");
  }
  if ((stage.steps + 1) * pushes_of(loop) > kMaxWidth) {
    throw Error(OURO_ERROR_LIMIT, "a stage has too many disturbances");
  }
  Unroller(*this, bundle, loop, limits, stage, work).build();
}

}  // namespace ouro
