// The graphs that the checker puts together, for the search to bound with its own code.
#include "check/joint.h"

#include <cstdint>
#include <optional>
#include <string_view>
#include <tuple>
#include <vector>

#include "binding.h"
#include "check/curve.h"
#include "check/loops/stages.h"
#include "check/loops/unrolled.h"
#include "check/rounding.h"

namespace {

// Of bundles that are well formed, and need no proof yet.
class Runs {
 public:
  Runs(const pybind11::bytes& first, const std::optional<pybind11::bytes>& second)
      : first_(ouro::read_bundle(ouro::Container(static_cast<std::string_view>(first)))) {
    if (second)
      second_ = ouro::read_bundle(ouro::Container(static_cast<std::string_view>(*second)));
  }

  // (nodes, the ends of the variables, clauses, columns), of the first spec.
  pybind11::tuple joint(std::size_t box,
                        const std::vector<std::tuple<std::size_t, std::size_t, double>>& given) {
    const ouro::DefaultFloatMode mode;
    const ouro::Spec& spec = first_.specs.specs.front();
    if (box >= spec.region.boxes.size()) throw pybind11::index_error("there is no such box");
    std::vector<ouro::Pair> pairs;
    pairs.reserve(given.size());
    for (const auto& [b, a, scale] : given) pairs.push_back({b, a, scale});
    const ouro::Joint made(first_, second_ ? *second_ : first_, spec, box, pairs, work_);
    pybind11::list sides, clauses, columns;
    for (const auto& [low, high] : made.root) sides.append(pybind11::make_tuple(low, high));
    for (const ouro::Clause& clause : made.clauses) clauses.append(claims_of(clause));
    for (const auto& [variable, is_flag] : made.columns) {
      columns.append(pybind11::make_tuple(variable, is_flag));
    }
    return pybind11::make_tuple(nodes_of(made), sides, clauses, columns);
  }

  // For the first spec, which is a loop. Takes limits as a certificate has them, for the stages
  // below, and returns which of their ends are kept.
  std::vector<bool> use_limits(std::vector<std::int32_t> nodes, std::vector<double> cuts) {
    const ouro::Certificate certificate{{}, std::move(nodes), std::move(cuts), {}};
    ouro::Proof proof(certificate, first_.specs, work_);
    return limits_.emplace(loop(), ouro::read_limits(loop(), proof), work_).kept();
  }

  // For each clause of its goals, and then each end of the domain: whether the limits imply it.
  std::vector<bool> implied() const {
    if (!limits_) throw pybind11::value_error("the limits come first");
    std::vector<ouro::Clause> clauses;
    for (const ouro::Goal& goal : loop().goals) {
      clauses.insert(clauses.end(), goal.then.begin(), goal.then.end());
    }
    for (ouro::Clause& clause : ouro::in_domain(loop(), first_.specs))
      clauses.push_back(std::move(clause));
    std::vector<bool> found;
    found.reserve(clauses.size());
    for (const ouro::Clause& clause : clauses) found.push_back(limits_->imply(clause));
    return found;
  }

  // (low and high ends, axes, inverse, faces)
  using Numbers = std::vector<double>;
  using Set = std::tuple<Numbers, Numbers, Numbers, Numbers, Numbers>;

  // (nodes, the ends of the initial set and of the disturbances, clauses)
  pybind11::tuple stage(const std::optional<Set>& from, const std::optional<Set>& to,
                        std::uint64_t time, std::size_t steps, bool repeats) {
    const ouro::DefaultFloatMode mode;
    if (!limits_) throw pybind11::value_error("the limits come first");
    const ouro::StateSet start = from ? set_of(*from) : ouro::StateSet::initial(loop());
    const ouro::StateSet end = to ? set_of(*to) : start;
    const ouro::Unrolled made(first_, loop(), *limits_,
                              {start, to ? &end : nullptr, time, steps, repeats}, work_);
    pybind11::list sides, clauses;
    for (const ouro::Box* box : {&start.box, &made.pushes}) {
      for (const auto& [low, high] : *box) sides.append(pybind11::make_tuple(low, high));
    }
    for (const ouro::Clause& clause : made.clauses) clauses.append(claims_of(clause));
    return pybind11::make_tuple(nodes_of(made), sides, clauses);
  }

 private:
  const ouro::Loop& loop() const {
    const std::optional<ouro::Loop>& found = first_.specs.specs.front().loop;
    if (!found) throw pybind11::value_error("the first spec is no loop");
    return *found;
  }

  ouro::StateSet set_of(const Set& given) const {
    const auto& [low, high, axes, inverse, faces] = given;
    const std::size_t count = loop().states.size();
    if (low.size() != count || high.size() != count || axes.size() != count * count ||
        inverse.size() != axes.size() || faces.size() % (count + 1) != 0) {
      throw pybind11::value_error("the set does not fit the loop");
    }
    ouro::StateSet set{{}, axes, inverse, faces};
    for (std::size_t i = 0; i < count; ++i) set.box.push_back({low[i], high[i]});
    return set;
  }

  static pybind11::list nodes_of(const ouro::Assembly& made) {
    pybind11::list nodes;
    for (std::size_t k = 0; k < made.steps.size(); ++k) {
      nodes.append(node_of(made.graph.nodes[k], made.steps[k]));
    }
    return nodes;
  }

  template <class Number>
  static Array<double> doubles(const std::vector<Number>& numbers) {
    const std::vector<double> wide(numbers.begin(), numbers.end());
    return Array<double>(pybind11::ssize_t_cast(wide.size()), wide.data());
  }

  // The fields of JointNode in sdk/verify/joint_graph.py.
  static pybind11::tuple node_of(const ouro::Layer& layer, const ouro::Step& step) {
    constexpr const char* kRoles[] = {"own", "sums", "affine", "apart", "twin"};
    const char* const shapes[] = {ouro::name_of(layer.activation), "state", "sine"};
    const bool is_own = step.role <= ouro::Step::Role::kSums;
    std::vector<double> parameters{layer.parameters.first, layer.parameters.second}, deviation;
    parameters.resize(ouro::parameter_count(layer.activation));
    if (!step.points.x.empty()) {
      parameters = step.points.x;
      parameters.insert(parameters.end(), step.points.y.begin(), step.points.y.end());
      parameters.push_back(step.points.error);
    }
    for (const auto& [share, amount] : layer.deviation)
      deviation.insert(deviation.end(), {share, amount});
    std::vector<std::pair<std::size_t, std::size_t>> sources;
    sources.reserve(layer.sources.size());
    for (const auto& [first, count] : layer.sources) sources.emplace_back(first, count);
    return pybind11::make_tuple(
        kRoles[static_cast<std::size_t>(step.role)],
        is_own ? doubles(layer.weight) : doubles(step.weight),
        is_own ? doubles(layer.bias) : doubles(step.bias),
        step.points.x.empty() ? shapes[static_cast<std::size_t>(step.shape)] : "polyline",
        parameters, sources, ouro::kOperatorNames[static_cast<std::size_t>(layer.op)],
        doubles(layer.columns), doubles(deviation), step.arithmetic == ouro::Arithmetic::kFloat32,
        step.dropped);
  }

  // [([(column, coefficient)], bound, strict)]
  static pybind11::list claims_of(const ouro::Clause& clause) {
    pybind11::list claims;
    for (const ouro::Claim& claim : clause) {
      pybind11::list terms;
      for (const auto& [column, coefficient] : claim.terms) {
        terms.append(pybind11::make_tuple(column, coefficient.nearest()));
      }
      claims.append(pybind11::make_tuple(terms, claim.bound.nearest(), claim.strict));
    }
    return claims;
  }

  ouro::Bundle first_;
  std::optional<ouro::Bundle> second_;
  ouro::Work work_{UINT64_MAX};
  std::optional<ouro::Limits> limits_;
};

}  // namespace

void define_joint(pybind11::module_& module) {
  pybind11::class_<Runs>(module, "Runs")
      .def(pybind11::init<const pybind11::bytes&, const std::optional<pybind11::bytes>&>())
      .def("joint", &Runs::joint)
      .def("use_limits", &Runs::use_limits)
      .def("implied", &Runs::implied)
      .def("stage", &Runs::stage);
}
