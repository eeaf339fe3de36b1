// Specs, as read from their canonical text. docs/reference/format.md gives the grammar.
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
  bool missing = false;  // The input may be missing. The ends are then those of the domain.
  bool present = true;   // Or else it is always missing.
};

struct Input {
  std::string name;
  Range range;
  bool integer = false;
  std::vector<std::string> categories;  // If it has any, its range is their codes, from 0.
  std::string time;                     // "date" or "clock", if its numbers are seconds.
};

struct Narrowing {
  std::size_t input = 0;
  Range range;  // Inside the input's own range.
};
using When = std::vector<Narrowing>;  // In input order. Other inputs keep their whole range.

struct Term {
  std::size_t output = 0;  // Those of a second run are numbered after those of the first.
  Decimal coefficient;     // Not zero.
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

struct Region {
  std::vector<When> boxes;   // At least one.
  std::optional<Ball> ball;  // Only with one box: the region is the part of it in the ball.
};

// An assumption on two runs: from the first to the second, this input moves only this way.
struct Move {
  std::size_t input = 0;
  double direction = 1;  // Or -1.

  friend bool operator<(const Move& a, const Move& b) {
    return a.direction != b.direction ? a.direction > b.direction : a.input < b.input;
  }
};

// At least one of `then` and `class_in` is not empty. Read them through `clauses_of`.
struct ClaimSet {
  std::vector<Clause> then;
  std::vector<std::size_t> class_in;  // In output order, and not all outputs.
  std::vector<Decimal> bounds;        // Empty, or [box][claim]: in place of those in `then`.
};

// Histograms share no input, and are independent; other inputs are uniform.
struct Measure {
  Decimal at_least;
  std::vector<Histogram> histograms;
};

// Every kind of spec has this one form: the claims hold for all runs in the region that meet the
// assumptions; or, with a measure, on that share of its one box.
struct Spec {
  std::string name;
  Region region;
  // In order, and with no input twice. With any there are two runs, whose other inputs are equal.
  // They lie in the same box, and an input is missing in both or in neither.
  std::vector<Move> moves;
  ClaimSet claims;
  std::optional<Measure> measure;

  bool has_two_runs() const { return !moves.empty(); }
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
