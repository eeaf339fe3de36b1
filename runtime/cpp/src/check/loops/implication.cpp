#include "check/loops/implication.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

#include "check/cover.h"

namespace ouro {
namespace {

// Gives the same number to quantities of any two loops that are the same formula.
class Numbering {
 public:
  std::vector<std::size_t> of(const Loop& loop, Work& work) {
    std::vector<std::size_t> numbers(loop.first_formula());
    std::iota(numbers.begin(), numbers.end(), 0);
    for (const Formula& formula : loop.formulas) {
      work.spend(4096 * (formula.of.size() + 1));
      Operands operands;
      for (std::size_t k = 0; k < formula.of.size(); ++k) {
        const bool is_sum = formula.op == Formula::Op::kSum;
        operands.emplace_back(numbers[formula.of[k]], is_sum ? formula.weights[k] : Decimal());
      }
      std::sort(operands.begin(), operands.end());  // No operation depends on their order.
      const Key key{formula.op, std::move(operands), formula.plus, formula.over, formula.exponent};
      numbers.push_back(
          known_.try_emplace(key, loop.first_formula() + known_.size()).first->second);
    }
    return numbers;
  }

 private:
  using Operands = std::vector<std::pair<std::size_t, Decimal>>;
  using Key = std::tuple<Formula::Op, Operands, Decimal, Decimal, float>;
  std::map<Key, std::size_t> known_;
};

// With those numbers in its inputs, its next states and its goals.
Loop renumbered(Loop loop, const std::vector<std::size_t>& numbers) {
  for (std::size_t& quantity : loop.inputs) quantity = numbers[quantity];
  for (std::size_t& quantity : loop.next) quantity = numbers[quantity];
  for (Goal& goal : loop.goals) {
    for (Clause& clause : goal.then) {
      for (Claim& claim : clause) {
        for (Term& term : claim.terms) term.variable = numbers[term.variable];
        std::stable_sort(claim.terms.begin(), claim.terms.end(),
                         [](const Term& a, const Term& b) { return a.variable < b.variable; });
      }
    }
  }
  return loop;
}

// Those of the quantities that have a value at any step, whatever was proved: they are of the
// states alone, and have no logarithm, root or reciprocal in them.
std::set<std::size_t> always_defined(const Loop& loop, const std::vector<std::size_t>& numbers) {
  std::set<std::size_t> found;
  for (std::size_t k = 0; k < loop.states.size(); ++k) found.insert(k);
  for (std::size_t k = 0; k < loop.formulas.size(); ++k) {
    const Formula& formula = loop.formulas[k];
    const bool is_total = formula.op != Formula::Op::kLog &&
                          (formula.op != Formula::Op::kPower || formula.exponent > 1);
    const auto is_found = [&](std::size_t operand) { return found.count(numbers[operand]) != 0; };
    if (is_total && std::all_of(formula.of.begin(), formula.of.end(), is_found)) {
      found.insert(numbers[loop.first_formula() + k]);
    }
  }
  return found;
}

std::set<std::size_t> named_in(const std::vector<Clause>& clauses, Work& work) {
  std::set<std::size_t> found;
  for (const Clause& clause : clauses) {
    for (const Claim& claim : clause) {
      work.spend(256 * claim.terms.size());
      for (const Term& term : claim.terms) found.insert(term.variable);
    }
  }
  return found;
}

bool covers(const std::vector<Loop::Variable>& has, const std::vector<Loop::Variable>& needs) {
  return std::equal(has.begin(), has.end(), needs.begin(), needs.end(), [](auto& a, auto& b) {
    return a.name == b.name && contains(a.range, b.range);
  });
}

bool lasts_through(const Goal& has, const Goal& needs) {
  return has.first <= needs.first && (!has.last || (needs.last && *needs.last <= *has.last));
}

}  // namespace

bool loop_implies(const Loop& has, const Loop& needs, Work& work) {
  work.spend(4096 * has.first_output());
  if (!(has.period == needs.period) || !covers(has.states, needs.states) ||
      !covers(has.disturbances, needs.disturbances)) {
    return false;
  }
  Numbering numbering;
  const Loop proved = renumbered(has, numbering.of(has, work));
  const std::vector<std::size_t> numbers = numbering.of(needs, work);
  const Loop required = renumbered(needs, numbers);
  const std::set<std::size_t> defined = always_defined(needs, numbers);
  if (proved.inputs != required.inputs || proved.next != required.next) return false;
  for (const Goal& goal : required.goals) {
    for (const Clause& clause : goal.then) {
      const auto implies_it = [&](const Goal& each) {
        work.spend(64);
        if (!lasts_through(each, goal) || !clauses_imply(each.then, clause, work)) return false;
        // Every alternative must have a value, and not only the one that holds.
        const auto known = named_in(each.then, work), needed = named_in({clause}, work);
        return std::all_of(needed.begin(), needed.end(), [&](std::size_t quantity) {
          return known.count(quantity) != 0 || defined.count(quantity) != 0;
        });
      };
      if (std::none_of(proved.goals.begin(), proved.goals.end(), implies_it)) return false;
    }
  }
  return true;
}

}  // namespace ouro
