#include "spec/loop.h"

#include <algorithm>
#include <iterator>
#include <set>
#include <utility>

#include "spec/reader.h"

namespace ouro {
namespace {

constexpr std::size_t kMaxVariables = 100;  // States, and also disturbances.
constexpr std::size_t kMaxFormulas = 4096;  // And the terms of a sum or a claim.
constexpr const char* kOpNames[] = {"sum", "product", "min",     "max", "power", "exp",
                                    "log", "tanh",    "sigmoid", "sin", "cos",   "floor"};

class LoopReader : Reader {
 public:
  explicit LoopReader(Json& json) : Reader(json) {}

  Loop read(std::size_t inputs, std::size_t outputs) {
    json_.next("period");
    loop_.period = decimal();
    loop_.states = variables("states");
    loop_.disturbances = variables("disturbances");
    loop_.outputs = outputs;
    loop_.of_states.assign(loop_.states.size(), true);
    loop_.of_states.resize(loop_.first_formula(), false);
    is_sensed_.assign(loop_.first_output(), true);
    is_sensed_.resize(loop_.first_formula(), false);
    json_.next("formulas").array([&] { add(formula()); });
    loop_.inputs = quantities("inputs");
    need(loop_.inputs.size() == inputs, "a loop needs a quantity for each input");
    need(all_in(is_sensed_, loop_.inputs), "an input of the controller depends on an output");
    loop_.next = quantities("next");
    need(!loop_.next.empty() && loop_.next.size() == loop_.states.size(),
         "a loop needs a state, and a next value for each");
    json_.next("goals").array([&] { loop_.goals.push_back(goal()); });
    need(!loop_.goals.empty(), "a loop has no goal");
    return std::move(loop_);
  }

 private:
  static bool all_in(const std::vector<bool>& flags, const std::vector<std::size_t>& some) {
    return std::all_of(some.begin(), some.end(), [&](std::size_t k) { return flags[k]; });
  }

  std::vector<Loop::Variable> variables(const char* key) {
    std::vector<Loop::Variable> found;
    json_.next(key).array([&] {
      json_.first("name");
      std::string name = printable();
      need(!name.empty() && names_.insert(name).second, "a name is empty or repeated");
      json_.next("range");
      found.push_back({std::move(name), range()});
      json_.expect('}');
      within(found.size(), kMaxVariables, " states or disturbances");
    });
    return found;
  }

  std::size_t quantity() {
    const std::uint64_t number = json_.count();
    need(number < loop_.quantities(), "a quantity is used before it is known");
    return static_cast<std::size_t>(number);
  }

  std::vector<std::size_t> quantities(const char* key) {
    std::vector<std::size_t> found;
    json_.next(key).array([&] {
      found.push_back(quantity());
      within(found.size(), kMaxFormulas, " quantities in a list");
    });
    return found;
  }

  void add(Formula made) {
    loop_.of_states.push_back(all_in(loop_.of_states, made.of));
    is_sensed_.push_back(all_in(is_sensed_, made.of));
    loop_.formulas.push_back(std::move(made));
    within(loop_.formulas.size(), kMaxFormulas, " formulas");
  }

  Formula formula() {
    Formula made;
    const std::string name = json_.first("op").string();
    const auto* const found = std::find(std::begin(kOpNames), std::end(kOpNames), name);
    if (found == std::end(kOpNames)) json_.fail("unknown operation " + quoted(name));
    made.op = static_cast<Formula::Op>(found - std::begin(kOpNames));
    made.of = quantities("of");
    if (made.op == Formula::Op::kSum) read_sum(made);
    if (made.op == Formula::Op::kPower) made.exponent = exponent();
    const std::size_t operands = made.op <= Formula::Op::kMax ? 2 : 1;
    need(made.of.size() == (made.op == Formula::Op::kSum ? made.weights.size() : operands),
         "a formula has too few or too many operands");
    json_.expect('}');
    return made;
  }

  void read_sum(Formula& sum) {
    json_.next("weights").array([&] {
      sum.weights.push_back(decimal());
      within(sum.weights.size(), kMaxFormulas, " weights");
    });
    json_.next("plus");
    sum.plus = decimal();
    json_.next("over");
    sum.over = decimal();
    need(Decimal::of(1) <= sum.over, "a sum is divided by less than 1");
  }

  float exponent() {
    json_.next("exponent");
    const Decimal given = decimal();
    need(given == Decimal::of(-1) || given == Decimal::of(5, -1) ||
             (given.is_whole() && Decimal::of(2) <= given && given <= Decimal::of(8)),
         "an exponent is not -1, 0.5, or a whole number from 2 to 8");
    return static_cast<float>(given.nearest());
  }

  Claim claim() {
    std::vector<Term> terms;
    json_.first("terms").array([&] {
      json_.expect('[');
      const std::size_t variable = quantity();
      json_.expect(',');
      terms.push_back({variable, decimal()});
      json_.expect(']');
      need(terms.back().coefficient.sign() != 0, "a coefficient is zero");
      need(terms.size() == 1 || terms[terms.size() - 2].variable < variable,
           "a term is repeated or out of order");
    });
    need(!terms.empty(), "a claim names no quantity");
    return compared(std::move(terms));
  }

  Goal goal() {
    Goal made;
    json_.first("name");
    printable();
    made.first = json_.next("first").count();
    if (!json_.next("last").accept_null()) made.last = json_.count();
    made.then = clauses([&] { return claim(); });
    need(made.first <= made.last.value_or(made.first) && !made.then.empty(),
         "a goal claims nothing");
    json_.expect('}');
    return made;
  }

  Loop loop_;
  std::set<std::string> names_;
  std::vector<bool> is_sensed_;  // For each quantity, whether it depends on no output.
};

}  // namespace

bool Loop::is_on_states(const Clause& clause) const {
  return std::all_of(clause.begin(), clause.end(), [&](const Claim& claim) {
    return std::all_of(claim.terms.begin(), claim.terms.end(),
                       [&](const Term& term) { return of_states[term.variable]; });
  });
}

Loop read_loop(Json& json, std::size_t inputs, std::size_t outputs) {
  return LoopReader(json).read(inputs, outputs);
}

}  // namespace ouro
