// A plant that the network controls in discrete steps, and goals for every run of the two.
//
// The *quantities* of one step are numbered from 0: the states, the disturbances, the network's
// outputs, and then the formulas. All but the outputs are exact real numbers.
//
// This is the text of x' = max(x + d - u, 0). A `power` also has an "exponent".
//
//   {"name":"","kind":"loop","period":1,"states":[{"name":"x","range":[0,1]}],
//    "disturbances":[{"name":"d","range":[0,1]}],
//    "formulas":[{"op":"sum","of":[0,1,2],"weights":[1,1,-1],"plus":0,"over":1},
//                {"op":"sum","of":[],"weights":[],"plus":0,"over":1},{"op":"max","of":[3,4]}],
//    "inputs":[0],"next":[5],
//    "goals":[{"name":"","first":0,"last":null,"then":[[{"terms":[[0,1]],"op":"<=","bound":4}]]}]}
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "bundle/json.h"
#include "spec/claim.h"

namespace ouro {

struct Formula {
  enum class Op {
    kSum,
    kProduct,
    kMin,
    kMax,
    kPower,
    kExp,
    kLog,
    kTanh,
    kSigmoid,
    kSin,
    kCos,
    kFloor
  };
  Op op = Op::kSum;
  std::vector<std::size_t> of;  // Earlier quantities.
  // A sum is (weights . of + plus) / over, where `over` is at least 1.
  std::vector<Decimal> weights;
  Decimal plus, over;
  float exponent = 0;  // Of a power: -1, 1/2, or a whole number from 2 to 8.
};

// The clauses hold at each step from `first` to `last`, or for ever. Their variables are
// quantities.
struct Goal {
  std::uint64_t first = 0;
  std::optional<std::uint64_t> last;
  std::vector<Clause> then;
};

struct Loop {
  struct Variable {
    std::string name;
    Range range;
  };

  Decimal period;                      // The time of a step. No proof depends on it.
  std::vector<Variable> states;        // At least one, each with its range at step 0.
  std::vector<Variable> disturbances;  // Each may be anywhere in its range, at each step anew.
  std::size_t outputs = 0;
  std::vector<Formula> formulas;
  std::vector<std::size_t> inputs;  // The network's. None of them depends on an output.
  std::vector<std::size_t> next;    // The states of the next step.
  std::vector<Goal> goals;          // At least one.
  std::vector<bool> of_states;      // For each quantity, whether it depends on states alone.

  std::size_t first_output() const { return states.size() + disturbances.size(); }
  std::size_t first_formula() const { return first_output() + outputs; }
  std::size_t quantities() const { return first_formula() + formulas.size(); }

  bool is_on_states(const Clause& clause) const;
};

// The keys of a spec of this kind, for a network with so many inputs and outputs.
Loop read_loop(Json& json, std::size_t inputs, std::size_t outputs);

}  // namespace ouro
