// Specs, as read from their canonical text. docs/format.md gives the grammar.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ouroboros.h"
#include "spec/decimal.h"

namespace ouro {

struct Range {  // low <= high. Along an integer input both are whole, and below 10^15 in size.
  Decimal low;
  Decimal high;
};

struct Input {
  std::string name;
  Range range;
  bool integer = false;
};

struct Narrowing {
  std::size_t input = 0;
  Range range;  // Inside the input's own range.
};
using When = std::vector<Narrowing>;  // In input order. Other inputs keep their whole range.

struct Term {
  std::size_t output = 0;
  Decimal coefficient;  // Not zero.
};

struct Claim {              // The sum of the terms is at least `bound`; above it, if `strict`.
  std::vector<Term> terms;  // In output order; at least one.
  Decimal bound;
  bool strict = false;
  bool mirrored = false;  // It was written with < or <=, and has been negated.
};
using Clause = std::vector<Claim>;  // At least one of these holds.

struct HistogramAxis {
  std::size_t input = 0;
  std::vector<Decimal> edges;  // Of bins [a, b); the last is [a, b]. They span the spec's box.
};

struct Histogram {
  std::vector<HistogramAxis> axes;
  std::vector<Decimal> weights;  // One for each cell, the last axis running fastest.
};

struct Ball {                   // In the Euclidean norm.
  std::vector<Decimal> centre;  // One for each input.
  Decimal radius;               // Above 0.
};

enum class SpecKind { kReachability, kMonotonicity, kProbability };

struct Spec {
  std::string name;
  SpecKind kind = SpecKind::kReachability;
  std::vector<When> boxes;  // Only reachability may have more than one.

  // Reachability and probability. At least one of the two is not empty.
  std::vector<Clause> then;
  std::vector<std::size_t> class_in;  // In output order, and not all outputs.

  // Only for reachability with one box: the claims are about the part of that box in the ball.
  std::optional<Ball> ball;

  // Only for a table, which is reachability with no `class_in`: [box][claim], the bounds that
  // stand in place of those in `then`.
  std::vector<Decimal> bounds;

  // Monotonicity. The two lists are in input order, share nothing, and are not both empty.
  std::size_t output = 0;
  std::vector<std::size_t> increasing;
  std::vector<std::size_t> decreasing;
  Decimal tolerance;

  // Probability. Histograms share no input, and are independent; other inputs are uniform.
  Decimal at_least;
  std::vector<Histogram> histograms;
};

struct SpecSet {
  std::vector<Input> inputs;
  std::vector<std::string> outputs;
  std::vector<Spec> specs;     // At least one.
  bool only_in_boxes = false;  // The domain is the union of the specs' boxes.

  const Range& range(const When& box, std::size_t input) const;
  std::string label(std::size_t spec) const;  // For messages.
};

// Faults are thrown with `status`, and name the text as `what`.
SpecSet read_specs(std::string_view text, const std::string& what, ouro_status status);

// `then` and `class_in` together: in that box of the spec, every one of these clauses must hold.
std::vector<Clause> clauses_of(const Spec& spec, std::size_t box, std::size_t outputs);

}  // namespace ouro
