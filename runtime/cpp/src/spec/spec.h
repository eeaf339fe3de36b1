// Specs, as read from their canonical text. docs/reference/format.md shows the usual forms.
//
// The text is JSON with every key present and in a fixed order. Names in lists and objects follow
// the order of `inputs` and `outputs`, and `terms` has outputs before inputs. It may also have:
//
// - After an input's `integer`: "categories":["a","b"], "time":"date" or "clock", and
//   "missing":true, in that order. Its range is then in codes or seconds. In a box, null is the
//   missing value alone.
// - "assume", a list of claims on inputs, after a spec's `when` and at the end of the whole text.
//   An equality is two of them.
// - At the end of a reachability spec with one box, "ball":{"centre":[0.25],"radius":0.1}, which
//   narrows it to that L2 ball, and must leave it a point. An L-infinity ball is written as its
//   box.
// - "outputs":{"a":1,"b":-1} in place of `output`; and in `within`, null for any distance.
// - The kind `relation`, which is reachability on two runs. Before `then` it has
//   "moves":{"x":[0,null]}: the least and the most by which an input changes, with null for no
//   limit. Its claims and assumptions may have "second" after `terms`, with the second run's terms.
// - After `specs`, "only_in_boxes":true. The domain is then the union of all boxes, with no
//   assumptions.
// - As the last specs, tables: {"name":"","kind":"table","then":[...],"class_in":[],"rows":[...]}.
//   That is reachability, where a row has the two ends of every input and then a bound for every
//   claim. Or loops (loop.h), which need a domain of one box.
// - At the end of a requirement, and not of a bundle's text, samples. Tolerances and answers are
//   for each output, and a missing input is null:
//   "samples":{"tolerance":[0.5],"misses":0,"rows":[{"inputs":[0.25],"answers":[2]}]}
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ouroboros.h"
#include "spec/claim.h"
#include "spec/loop.h"

namespace ouro {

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

// From the first run to the second, this input changes by `least` to `most`. With either of those,
// it is missing in both runs or in neither.
struct Move {
  std::size_t input = 0;
  std::optional<Decimal> least, most;

  bool is_free() const { return !least && !most; }

  // 1 if it never falls, -1 if it never rises, and otherwise 0.
  double direction() const {
    if (least && least->sign() >= 0) return 1;
    return most && most->sign() <= 0 ? -1 : 0;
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
// assumptions; or, with a measure, on that share of the inputs in its one box that meet them.
struct Spec {
  std::string name;
  Region region;
  bool two_runs = false;      // Both lie in the same box.
  std::vector<Move> moves;    // In input order. All other inputs are equal in the two runs.
  std::vector<Claim> assume;  // On inputs alone.
  ClaimSet claims;
  bool names_inputs = false;  // Whether any of its claims does.
  std::optional<Measure> measure;
  std::optional<Loop> loop;  // In the place of all the rest, with no box.
};

// Rows on which a host knows what a useful model answers. They are tried, and are not proved.
struct Samples {
  std::vector<double> tolerances;  // For each output.
  std::size_t misses = 0;          // So many rows may be further off. Fewer than there are.
  std::vector<double> inputs;      // Row after row, with NaN for a missing value.
  std::vector<double> answers;
};

struct SpecSet {
  std::vector<Input> inputs;
  std::vector<std::string> outputs;
  std::vector<Spec> specs;         // At least one.
  bool only_in_boxes = false;      // The domain is the union of the specs' boxes.
  std::vector<Claim> assume;       // On the inputs of one run. The domain is only where they hold.
  std::optional<Samples> samples;  // Only in a requirement.

  std::size_t variables() const { return outputs.size() + inputs.size(); }  // Of one run.
  bool is_input(const Term& term) const { return term.variable % variables() >= outputs.size(); }
  std::size_t input_of(const Term& term) const {
    return term.variable % variables() - outputs.size();
  }
  Claim of_second_run(Claim claim) const;
  const Range& range(const When& box, std::size_t input) const;
  std::string label(std::size_t spec) const;  // For messages.
};

// Faults are thrown with `status`, and name the text as `what`.
SpecSet read_specs(std::string_view text, const std::string& what, ouro_status status);

// `then` and `class_in` together: in that box of the spec, every one of these clauses must hold.
std::vector<Clause> clauses_of(const Spec& spec, std::size_t box, std::size_t outputs);

}  // namespace ouro
