#include "spec/spec.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "bundle/json.h"
#include "error.h"
#include "network.h"
#include "spec/reader.h"

namespace ouro {
namespace {

constexpr std::size_t kMaxBoxes = 4'000'000;  // Over all specs.
constexpr std::size_t kMaxClassPairs = 100'000;
constexpr std::size_t kMaxAssumptions = 1024;  // Of the domain, or of one spec.
constexpr std::size_t kMaxCells = 1'000'000;
constexpr std::size_t kMaxSamples = 10'000;

using Names = std::map<std::string, std::size_t>;

class SpecReader : Reader {
 public:
  explicit SpecReader(Json& json) : Reader(json) {}

  SpecSet read() {
    json_.first("inputs").array([&] { set_.inputs.push_back(input()); });
    json_.next("outputs").array([&] { set_.outputs.push_back(declare(outputs_)); });
    json_.next("specs").array([&] { set_.specs.push_back(spec()); });
    set_.only_in_boxes = json_.has_next("only_in_boxes") && json_.boolean();
    if (!set_.only_in_boxes) set_.assume = assumptions(false);
    need(!set_.inputs.empty() && !set_.outputs.empty(), "there is no input, or no output");
    if (json_.has_next("samples")) set_.samples = samples();
    json_.expect('}');
    json_.end();
    need(!set_.specs.empty(), "there is no spec");
    for (const Spec& each : set_.specs) {
      need(!each.loop || (!set_.only_in_boxes && set_.assume.empty()),
           "the domain of a controller must be one box, with no assumptions");
    }
    return std::move(set_);
  }

 private:
  Samples samples() {
    Samples found;
    const auto numbers = [&](std::vector<double>& to, std::size_t count, bool may_be_missing) {
      count += to.size();
      json_.array(
          [&] { to.push_back(may_be_missing && json_.accept_null() ? NAN : decimal().nearest()); });
      need(to.size() == count, "a list in the samples has the wrong length");
    };
    json_.first("tolerance");
    numbers(found.tolerances, set_.outputs.size(), false);
    for (const double each : found.tolerances) need(each >= 0, "a tolerance is negative");
    const std::uint64_t misses = json_.next("misses").count();
    std::size_t rows = 0;
    json_.next("rows").array([&] {
      within(++rows, kMaxSamples, " sample rows");
      json_.first("inputs");
      numbers(found.inputs, set_.inputs.size(), true);
      json_.next("answers");
      numbers(found.answers, set_.outputs.size(), false);
      json_.expect('}');
    });
    need(misses < rows, "the samples must be more than their misses");
    found.misses = static_cast<std::size_t>(misses);
    json_.expect('}');
    return found;
  }

  std::string declare(Names& names, const char* what = " inputs or outputs") {
    std::string name = printable();
    need(!name.empty() && names.emplace(name, names.size()).second, "a name is empty or repeated");
    within(names.size(), kMaxWidth, what);
    return name;
  }

  // Names must come in their declared order, which also rules out repeats.
  std::size_t find(const Names& names, const std::string& name, std::size_t& earliest) const {
    const auto found = names.find(name);
    if (found == names.end()) json_.fail("unknown name " + quoted(name));
    if (found->second < earliest) json_.fail(quoted(name) + " is repeated or out of order");
    earliest = found->second + 1;
    return found->second;
  }

  std::vector<std::size_t> list(const Names& names) {
    std::vector<std::size_t> found;
    std::size_t earliest = 0;
    json_.array([&] { found.push_back(find(names, json_.string(), earliest)); });
    return found;
  }

  void need_countable(const Decimal& value) const {
    need(value.is_whole() && value.magnitude() < Decimal::power_of_ten(15),
         "an integer input needs whole numbers below 1e15");
  }

  void need_fit(const Input& input, const Range& range) const {
    need(input.range.low <= range.low && range.high <= input.range.high,
         "a box reaches outside the domain");
    if (!input.integer) return;
    need_countable(range.low);
    need_countable(range.high);
  }

  void categories(Input& input) {
    Names names;
    json_.array([&] { input.categories.push_back(declare(names, " categories")); });
    need(input.integer && input.range.low.sign() == 0 &&
             input.range.high.nearest() + 1 == static_cast<double>(names.size()),
         "the range of an input with categories must be their codes");
  }

  // No ends stand for a missing value alone.
  Range side(const Input& input) {
    if (json_.accept_null()) {
      need(input.range.missing, "a box has a missing value that the domain does not");
      return {input.range.low, input.range.high, true, false};
    }
    return range();
  }

  Input input() {
    Input input;
    json_.first("name");
    input.name = declare(inputs_);
    json_.next("range");
    input.range = range();
    input.integer = json_.next("integer").boolean();
    if (json_.has_next("categories")) categories(input);
    if (json_.has_next("time")) {
      const std::string& kind = input.time = json_.string();
      need((kind == "date" || kind == "clock") && input.categories.empty(), "unknown kind of time");
    }
    input.range.missing = json_.has_next("missing") && json_.boolean();
    json_.expect('}');
    need_fit(input, input.range);
    return input;
  }

  When when() {
    within(++boxes_, kMaxBoxes, " boxes");
    When box;
    std::size_t earliest = 0;
    json_.object([&](const std::string& name) {
      const std::size_t input = find(inputs_, name, earliest);
      box.push_back({input, side(set_.inputs[input])});
      need_fit(set_.inputs[box.back().input], box.back().range);
    });
    return box;
  }

  // An output hides an input of the same name, except in an assumption.
  std::size_t variable(const std::string& name, bool is_assumed) const {
    if (!is_assumed && outputs_.count(name) != 0) return outputs_.at(name);
    if (inputs_.count(name) == 0) json_.fail("unknown name " + quoted(name));
    return outputs_.size() + inputs_.at(name);
  }

  void add_terms(std::vector<Term>& found, bool is_assumed, std::size_t run) {
    json_.object([&](const std::string& name) {
      const std::size_t own = run * set_.variables() + variable(name, is_assumed);
      if (!found.empty() && own <= found.back().variable) {
        json_.fail(quoted(name) + " is repeated or out of order");
      }
      found.push_back({own, decimal()});
      need(found.back().coefficient.sign() != 0, "a coefficient is zero");
    });
  }

  std::vector<Term> terms(bool is_assumed, bool two_runs) {
    std::vector<Term> found;
    add_terms(found, is_assumed, 0);
    if (two_runs && json_.has_next("second")) add_terms(found, is_assumed, 1);
    need(!found.empty(), "a claim names no output or input");
    return found;
  }

  bool names_inputs(const std::vector<Term>& some) const {
    return std::any_of(some.begin(), some.end(), [&](const Term& t) { return set_.is_input(t); });
  }

  std::vector<Claim> assumptions(bool two_runs) {
    std::vector<Claim> found;
    if (!json_.has_next("assume")) return found;
    json_.array([&] {
      found.push_back(claim(true, two_runs));
      within(found.size(), kMaxAssumptions, " assumptions");
    });
    return found;
  }

  Claim claim(bool is_assumed, bool two_runs) {
    json_.first("terms");
    return compared(terms(is_assumed, two_runs));
  }

  void claims(Spec& spec) {
    spec.claims.then = clauses([&] {
      Claim found = claim(false, spec.two_runs);
      spec.names_inputs = spec.names_inputs || names_inputs(found.terms);
      return found;
    });
    json_.next("class_in");
    spec.claims.class_in = list(outputs_);
    const std::size_t others = outputs_.size() - spec.claims.class_in.size();
    need(others > 0, "class_in lists every output");
    need(!spec.claims.then.empty() || !spec.claims.class_in.empty(), "a spec claims nothing");
    within(others * spec.claims.class_in.size(), kMaxClassPairs,
           " pairs of a listed and another class");
  }

  void ball(Spec& spec) {
    Ball& ball = spec.region.ball.emplace();
    json_.first("centre").array([&] {
      ball.centre.push_back(decimal());
      need(ball.centre.size() <= inputs_.size(), "a ball's centre has too many numbers");
    });
    json_.next("radius");
    ball.radius = decimal();
    json_.expect('}');
    need(ball.centre.size() == inputs_.size(), "a ball's centre has too few numbers");
    need(ball.radius.sign() > 0 && spec.region.boxes.size() == 1,
         "a ball needs a radius, and one box");
    need(meets(ball, spec.region.boxes.front()), "a ball holds no point of its box");
  }

  // Anything would hold on an empty region. In doubles, with room for their rounding.
  bool meets(const Ball& ball, const When& box) const {
    double squares = 0;
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      const Range& side = set_.range(box, i);
      const double x = ball.centre[i].nearest();
      const double nearest = std::clamp(set_.inputs[i].integer ? std::round(x) : x,
                                        side.low.nearest(), side.high.nearest());
      const double gap = std::max(std::abs(nearest - x) - 0x1p-50 * std::abs(x), 0.0);
      squares += gap * gap;
    }
    return std::sqrt(squares) <= ball.radius.nearest() * (1 + 0x1p-36);
  }

  // Each row has the two ends of every input, and then the bound of every claim.
  void table(Spec& spec) {
    claims(spec);
    need(spec.claims.class_in.empty(), "a table has no class_in");
    need(!spec.names_inputs, "a table's claims name no input");
    json_.next("rows").array([&] {
      within(++boxes_, kMaxBoxes, " boxes");
      When& box = spec.region.boxes.emplace_back();
      for (std::size_t i = 0; i < set_.inputs.size(); ++i) {
        json_.expect(i == 0 ? '[' : ',');
        box.push_back({i, ends()});
        need_fit(set_.inputs[i], box.back().range);
      }
      for (const Clause& clause : spec.claims.then) {
        for (const Claim& claim : clause) {
          json_.expect(',');
          spec.claims.bounds.push_back(claim.mirrored ? -decimal() : decimal());
        }
      }
      json_.expect(']');
    });
    need(!spec.region.boxes.empty(), "a table has no row");
  }

  // One output, or a sum of multiples of some.
  std::vector<Term> measured() {
    if (json_.has_next("output")) {
      std::size_t earliest = 0;
      return {{find(outputs_, json_.string(), earliest), Decimal::power_of_ten(0)}};
    }
    json_.next("outputs");
    std::vector<Term> sum = terms(false, false);
    need(!names_inputs(sum), "a sum of outputs names an input");
    return sum;
  }

  // The claim is that the sum falls by at most so much from the first run to the second. Both runs
  // meet the assumptions.
  void limit_fall(Spec& spec, const std::vector<Term>& sum, const char* key) {
    need(!spec.moves.empty(), "monotonicity or sensitivity names no input");
    json_.next(key);
    Claim claim = set_.of_second_run({sum, -decimal()});
    need(claim.bound.sign() <= 0, "the tolerance is negative");
    const std::vector<Term> second = std::exchange(claim.terms, {});
    for (const Term& term : sum) claim.terms.push_back({term.variable, -term.coefficient});
    claim.terms.insert(claim.terms.end(), second.begin(), second.end());
    spec.claims.then = {{claim}};
    spec.two_runs = true;
    for (std::size_t k = 0, count = spec.assume.size(); k < count; ++k) {
      spec.assume.push_back(set_.of_second_run(spec.assume[k]));
    }
  }

  void order(Spec& spec) {
    const std::vector<Term> sum = measured();
    json_.next("increasing");
    const std::vector<std::size_t> increasing = list(inputs_);
    for (const std::size_t input : increasing) spec.moves.push_back({input, Decimal(), {}});
    json_.next("decreasing");
    for (const std::size_t input : list(inputs_)) {
      need(!std::binary_search(increasing.begin(), increasing.end(), input),
           "an input is both increasing and decreasing");
      spec.moves.push_back({input, {}, Decimal()});
    }
    std::sort(spec.moves.begin(), spec.moves.end(),
              [](const Move& a, const Move& b) { return a.input < b.input; });
    limit_fall(spec, sum, "tolerance");
  }

  std::optional<Decimal> limit() {
    if (json_.accept_null()) return std::nullopt;
    return decimal();
  }

  // The two runs can change places, so a limit on the fall is one on the rise too.
  void sensitivity(Spec& spec) {
    const std::vector<Term> sum = measured();
    std::size_t earliest = 0;
    json_.next("within").object([&](const std::string& name) {
      Move& move = spec.moves.emplace_back(Move{find(inputs_, name, earliest), {}, limit()});
      if (move.most) move.least = -*move.most;
      need(!move.most || move.most->sign() >= 0, "a distance is negative");
    });
    limit_fall(spec, sum, "at_most");
  }

  void relation(Spec& spec) {
    std::size_t earliest = 0;
    json_.next("moves").object([&](const std::string& name) {
      json_.expect('[');
      Move& move = spec.moves.emplace_back(Move{find(inputs_, name, earliest), limit(), {}});
      json_.expect(',');
      move.most = limit();
      json_.expect(']');
      need(!move.least || !move.most || *move.least <= *move.most, "a range is empty");
    });
    claims(spec);
  }

  HistogramAxis histogram_axis(std::size_t input, const Range& box) {
    HistogramAxis axis{input, {}};
    std::vector<Decimal>& edges = axis.edges;
    json_.array([&] {
      edges.push_back(decimal());
      within(edges.size() - 1, kMaxCells, " cells in a histogram");
    });
    need(edges.size() >= 2 && edges.front() <= box.low && box.high <= edges.back(),
         "a histogram does not span its box");
    const bool integer = set_.inputs[input].integer;
    need(box.present && (integer || box.low < box.high), "a histogram names a fixed input");
    for (std::size_t k = 0; k < edges.size(); ++k) {
      if (integer) need_countable(edges[k]);
      // Along an integer input, a last bin [a, a] holds one number.
      const bool may_repeat = integer && k + 1 == edges.size();
      need(k == 0 || edges[k - 1] < edges[k] || (may_repeat && edges[k - 1] == edges[k]),
           "the edges of a histogram do not increase");
    }
    return axis;
  }

  bool has_weight_in(const Histogram& histogram, const When& box) const {
    for (std::size_t cell = 0; cell < histogram.weights.size(); ++cell) {
      bool counts = histogram.weights[cell].sign() > 0;
      std::size_t rest = cell;
      for (auto axis = histogram.axes.rbegin(); counts && axis != histogram.axes.rend(); ++axis) {
        const std::size_t bins = axis->edges.size() - 1, bin = rest % bins;
        const Range& side = set_.range(box, axis->input);
        const Decimal &from = axis->edges[bin], &to = axis->edges[bin + 1];
        counts = set_.inputs[axis->input].integer
                     ? from <= side.high && (side.low < to || bin + 1 == bins)
                     : from < side.high && side.low < to;
        rest /= bins;
      }
      if (counts) return true;
    }
    return false;
  }

  void distribution(Spec& spec) {
    json_.next("at_least");
    spec.measure = {decimal(), {}};
    need(spec.measure->at_least.sign() > 0 && spec.measure->at_least <= Decimal::power_of_ten(0),
         "at_least must be above 0, and at most 1");
    std::vector<bool> used(inputs_.size());
    json_.next("histograms").array([&] {
      Histogram& histogram = spec.measure->histograms.emplace_back();
      std::size_t cells = 1;
      json_.first("edges").object([&](const std::string& name) {
        std::size_t earliest = 0;
        const std::size_t input = find(inputs_, name, earliest);
        need(!used[input], "an input is in two histograms");
        used[input] = true;
        histogram.axes.push_back(
            histogram_axis(input, set_.range(spec.region.boxes.front(), input)));
        const std::size_t bins = histogram.axes.back().edges.size() - 1;
        cells = bins > kMaxCells / cells ? kMaxCells + 1 : cells * bins;
        within(cells, kMaxCells, " cells in a histogram");
      });
      json_.next("weights").array([&] {
        histogram.weights.push_back(decimal());
        need(histogram.weights.back().sign() >= 0, "a weight is negative");
        need(histogram.weights.size() <= cells, "a histogram has more weights than cells");
      });
      json_.expect('}');
      need(!histogram.axes.empty() && histogram.weights.size() == cells,
           "a histogram has no input, or fewer weights than cells");
      need(has_weight_in(histogram, spec.region.boxes.front()),
           "a histogram has no weight in its box");
    });
  }

  Spec spec() {
    Spec spec;
    json_.first("name");
    spec.name = printable();
    const std::string kind = json_.next("kind").string();
    need(kind == "table" || set_.specs.empty() || set_.specs.back().claims.bounds.empty(),
         "tables come after all other specs");
    need(kind == "loop" || set_.specs.empty() || !set_.specs.back().loop,
         "loops come after all other specs");
    if (kind == "table" || kind == "loop") {
      if (kind == "table") table(spec);
      if (kind == "loop") spec.loop = read_loop(json_, inputs_.size(), outputs_.size());
      json_.expect('}');
      return spec;
    }
    json_.next("when").array([&] { spec.region.boxes.push_back(when()); });
    need(spec.region.boxes.size() == 1 || (kind != "probability" && !spec.region.boxes.empty()),
         "a spec needs a box, and probability may have only one");
    spec.two_runs = kind == "relation";
    spec.assume = assumptions(spec.two_runs);
    if (kind == "reachability") {
      claims(spec);
      if (json_.has_next("ball")) ball(spec);
    } else if (kind == "monotonicity") {
      order(spec);
    } else if (kind == "sensitivity") {
      sensitivity(spec);
    } else if (kind == "relation") {
      relation(spec);
    } else if (kind == "probability") {
      claims(spec);
      distribution(spec);
    } else {
      json_.fail("unknown kind of spec " + quoted(kind));
    }
    json_.expect('}');
    return spec;
  }

  SpecSet set_;
  Names inputs_;
  Names outputs_;
  std::size_t boxes_ = 0;
};

}  // namespace

const Range& SpecSet::range(const When& box, std::size_t input) const {
  const auto found = std::partition_point(
      box.begin(), box.end(), [&](const Narrowing& named) { return named.input < input; });
  return found != box.end() && found->input == input ? found->range : inputs[input].range;
}

Claim SpecSet::of_second_run(Claim claim) const {
  for (Term& term : claim.terms) term.variable += variables();
  return claim;
}

std::string SpecSet::label(std::size_t spec) const {
  const std::string& name = specs[spec].name;
  return "spec " + std::to_string(spec + 1) + (name.empty() ? "" : " (" + quoted(name) + ")");
}

SpecSet read_specs(std::string_view text, const std::string& what, ouro_status status) {
  Json json(text, what, status);
  return SpecReader(json).read();
}

// The top class is listed if each other output is below some listed one. A tie does not count.
std::vector<Clause> clauses_of(const Spec& spec, std::size_t box, std::size_t outputs) {
  std::vector<Clause> clauses = spec.claims.then;
  std::size_t next = box * (spec.claims.bounds.size() / spec.region.boxes.size());
  for (Clause& clause : clauses) {
    for (Claim& claim : clause) {
      if (!spec.claims.bounds.empty()) claim.bound = spec.claims.bounds[next++];
    }
  }
  const Decimal one = Decimal::power_of_ten(0);
  for (std::size_t other = 0; other < outputs && !spec.claims.class_in.empty(); ++other) {
    if (std::binary_search(spec.claims.class_in.begin(), spec.claims.class_in.end(), other))
      continue;
    Clause& clause = clauses.emplace_back();
    for (const std::size_t listed : spec.claims.class_in) {
      Claim above{{{listed, one}, {other, -one}}, Decimal(), true, false};
      if (other < listed) std::swap(above.terms[0], above.terms[1]);
      clause.push_back(std::move(above));
    }
  }
  return clauses;
}

}  // namespace ouro
