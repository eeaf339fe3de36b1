#include "check/loops/implication.h"

#include <algorithm>
#include <map>
#include <numeric>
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
  const Loop required = renumbered(needs, numbering.of(needs, work));
  if (proved.inputs != required.inputs || proved.next != required.next) return false;
  for (const Goal& goal : required.goals) {
    for (const Clause& clause : goal.then) {
      const auto implies_it = [&](const Goal& each) {
        work.spend(64);
        return lasts_through(each, goal) && clauses_imply(each.then, clause, work);
      };
      if (std::none_of(proved.goals.begin(), proved.goals.end(), implies_it)) return false;
    }
  }
  return true;
}

}  // namespace ouro
