// What is true of a loop whatever its controller answers, by intervals in exact fractions.
//
// A plant that saturates has states that rest on the very edge of a goal, such as an empty queue.
// Bounds in doubles always give a little away, so they cannot prove such a claim, and these can.
#pragma once

#include <optional>
#include <vector>

#include "check/work.h"
#include "spec/loop.h"

namespace ouro {

struct Fraction {
  Decimal top;
  Decimal bottom = Decimal::of(1);  // Above 0.
};

struct Limit {  // An end that is absent is infinite.
  std::optional<Fraction> low, high;
};

// Where each quantity of a step is, if it has a value and the states are within their limits.
class Limits {
 public:
  Limits(const Loop& loop, std::vector<Limit> of_states, Work& work);
  static Limits at_start(const Loop& loop, Work& work);

  const Limit& of(std::size_t quantity) const { return all_[quantity]; }
  bool imply(const Clause& clause) const;

  // For the low and then the high end of each state's limit: whether it holds at the start and a
  // step keeps it. If all do, the limits hold at every step, by induction.
  std::vector<bool> kept() const;

 private:
  Limit of(const Formula& formula) const;
  Limit sum(const std::vector<Term>& terms, const Decimal& constant) const;

  const Loop& loop_;
  Work& work_;
  std::vector<Limit> all_;
};

}  // namespace ouro
