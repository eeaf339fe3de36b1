// The checker's joint graphs, for the search to bound with its own code; and its check of two
// networks.
#include "check/joint.h"

#include <cstdint>
#include <optional>
#include <string_view>
#include <tuple>
#include <vector>

#include "binding.h"
#include "check/curve.h"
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
  pybind11::tuple joint(
      std::size_t box,
      const std::vector<std::tuple<std::size_t, std::size_t, double>>& given) const {
    const ouro::DefaultFloatMode mode;
    const ouro::Spec& spec = first_.specs.specs.front();
    if (box >= spec.region.boxes.size()) throw pybind11::index_error("there is no such box");
    std::vector<ouro::Pair> pairs;
    pairs.reserve(given.size());
    for (const auto& [b, a, scale] : given) pairs.push_back({b, a, scale});
    ouro::Work work(UINT64_MAX);
    const ouro::Joint made(first_, second_ ? *second_ : first_, spec, box, pairs, work);
    pybind11::list nodes, sides, clauses, columns;
    for (std::size_t k = 0; k < made.steps.size(); ++k) {
      nodes.append(node_of(made.graph.nodes[k], made.steps[k]));
    }
    for (const auto& [low, high] : made.root) sides.append(pybind11::make_tuple(low, high));
    for (const ouro::Clause& clause : made.clauses) clauses.append(claims_of(clause));
    for (const auto& [variable, is_flag] : made.columns) {
      columns.append(pybind11::make_tuple(variable, is_flag));
    }
    return pybind11::make_tuple(nodes, sides, clauses, columns);
  }

 private:
  template <class Number>
  static Array<double> doubles(const std::vector<Number>& numbers) {
    const std::vector<double> wide(numbers.begin(), numbers.end());
    return Array<double>(pybind11::ssize_t_cast(wide.size()), wide.data());
  }

  // The fields of JointNode in sdk/verify/joint_graph.py.
  static pybind11::tuple node_of(const ouro::Layer& layer, const ouro::Step& step) {
    constexpr const char* kRoles[] = {"own", "sums", "affine", "apart", "twin"};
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
        step.points.x.empty() ? ouro::name_of(layer.activation) : "polyline", parameters, sources,
        ouro::kOperatorNames[static_cast<std::size_t>(layer.op)], doubles(layer.columns),
        doubles(deviation), step.arithmetic == ouro::Arithmetic::kFloat32, step.dropped);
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
};

}  // namespace

void define_joint(pybind11::module_& module) {
  pybind11::class_<Runs>(module, "Runs")
      .def(pybind11::init<const pybind11::bytes&, const std::optional<pybind11::bytes>&>())
      .def("joint", &Runs::joint);
}
