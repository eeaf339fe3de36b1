// ouroboros.verify._bounds: the search's bounds, for a batch of boxes at a time.
#include <pybind11/functional.h>
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <numeric>
#include <optional>
#include <string>
#include <tuple>

#include "cases.h"
#include "claims.h"
#include "joint_curves.h"
#include "prover.h"
#include "rates/bindings.h"
#include "relaxation.h"
#include "slopes.h"

namespace py = pybind11;

namespace search {
namespace {

template <class Element>
using Array = py::array_t<Element, py::array::c_style | py::array::forcecast>;
using Doubles = Array<double>;
using Indices = Array<std::int64_t>;

template <class Element>
Array<Element> filled(const std::vector<std::size_t>& shape, Element value) {
  Array<Element> array(shape);
  std::fill_n(array.mutable_data(), array.size(), value);
  return array;
}

template <class Element, class From>
std::vector<Element> to_vector(const Array<From>& array) {
  return std::vector<Element>(array.data(), array.data() + array.size());
}

template <class Element>
Array<Element> to_array(const std::vector<Element>& values) {
  return Array<Element>(py::ssize_t_cast(values.size()), values.data());
}

Network make_network(const Array<float>& centre,
                     const std::vector<std::tuple<Doubles, Doubles, std::string, Numbers, Spans,
                                                  std::string, Array<std::uint32_t>>>& layers,
                     bool rounds, double seconds) {
  Network network{{}, to_vector<float>(centre), rounds, after(seconds), {}};
  for (const auto& [weight, bias, activation, parameters, sources, op, columns] : layers) {
    network.add_node(to_vector<double>(weight), to_vector<double>(bias), op,
                     activation_of(activation, parameters, rounds), sources,
                     to_vector<std::uint32_t>(columns), rounds);
  }
  return network;
}

// The fields of JointNode in joint_graph.py.
using JointNode = std::tuple<std::string, Doubles, Doubles, std::string, Numbers, Spans,
                             std::string, Array<std::uint32_t>, Doubles, bool, double>;

Network make_joint(const std::vector<JointNode>& nodes, const Doubles& tops,
                   const Doubles& stand_ins, double seconds) {
  Network network{{}, Floats(static_cast<std::size_t>(tops.size())), false, after(seconds), {}};
  network.tops = to_vector<double>(tops);
  network.stand_ins = to_vector<double>(stand_ins);
  for (const auto& [role, weight, bias, name, parameters, sources, op, columns, deviation, rounds,
                    dropped] : nodes) {
    const Activation theirs = activation_of(name, parameters, rounds);
    Activation own =
        role == "apart" ? wedge() : (role == "twin" || role == "sums" ? Activation{} : theirs);
    Numbers weights = to_vector<double>(weight);
    if (role == "sums")
      std::tie(own.roundings, own.flushes) = std::pair(theirs.roundings, theirs.flushes);
    if (role == "twin") {  // At a point, it is a copy of its first column.
      weights.clear();
      for (py::ssize_t j = 0; j < bias.size(); ++j) weights.insert(weights.end(), {1, 0, 0, 0, 0});
    }
    Layer& layer = network.add_node(std::move(weights), to_vector<double>(bias), op, own, sources,
                                    to_vector<std::uint32_t>(columns),
                                    rounds && (role == "own" || role == "sums"));
    layer.is_polyline = name == "polyline" && role == "affine";
    layer.is_apart = role == "apart";
    layer.is_twin = role == "twin";
    layer.theirs = theirs;
    if (layer.is_twin) layer.scales = to_vector<double>(weight);
    layer.deviation = to_vector<double>(deviation);
    layer.dropped = dropped;
  }
  return network;
}

// `grids` are (bits, shift, centre), and `limits` are each layer's (dropped, most).
void use_integers(Network& network, const std::vector<std::tuple<int, int, double>>& grids,
                  const std::vector<std::pair<double, double>>& limits, double slope_unit) {
  if (grids.size() != network.inputs()) throw py::value_error("the grids do not fit the network");
  for (const auto& [bits, shift, centre] : grids) network.grids.push_back({bits, shift, centre});
  for (std::size_t k = 0; k < network.nodes.size(); ++k) {
    std::tie(network.nodes[k].dropped, network.nodes[k].most) = limits.at(k);
  }
  network.slope_unit = slope_unit < 0x1p-500 ? 0 : slope_unit;
}

void use_deviation(Network& network, std::size_t k, const Doubles& pairs) {
  Layer& layer = network.nodes.at(k);
  if (static_cast<std::size_t>(pairs.size()) != 2 * layer.outputs) {
    throw py::value_error("the deviation does not fit the layer");
  }
  layer.deviation = to_vector<double>(pairs);
}

ClaimTable make_table(const Doubles& coefficients, const Doubles& bound, const Array<bool>& strict,
                      const Indices& clause_start, const Indices& set_start, const Doubles& paces,
                      const Doubles& rows) {
  return {static_cast<std::size_t>(coefficients.shape(1)),
          to_vector<double>(coefficients),
          to_vector<double>(bound),
          to_vector<bool>(strict),
          to_vector<std::size_t>(clause_start),
          to_vector<std::size_t>(set_start),
          to_vector<double>(paces),
          to_vector<double>(rows)};
}

std::size_t count_boxes(const Network& network, const Doubles& low, const Doubles& high) {
  if (static_cast<std::size_t>(low.shape(1)) != network.inputs() || high.size() != low.size()) {
    throw py::value_error("the boxes do not fit the network");
  }
  return static_cast<std::size_t>(low.shape(0));
}

py::tuple centred(const Network& network, const Doubles& low, const Doubles& high) {
  const std::size_t boxes = count_boxes(network, low, high), inputs = network.inputs();
  auto new_low = filled({boxes, inputs}, 0.0), new_high = filled({boxes, inputs}, 0.0);
  for (std::size_t at = 0; at < boxes * inputs; at += inputs) {
    network.centre_box(low.data() + at, high.data() + at, new_low.mutable_data() + at,
                       new_high.mutable_data() + at);
  }
  return py::make_tuple(new_low, new_high);
}

// The first node that may overflow, or be undefined, on one box.
std::optional<std::size_t> may_overflow(const Network& network, const Doubles& low,
                                        const Doubles& high) {
  if (count_boxes(network, low, high) != 1) throw py::value_error("it takes one box");
  Relaxation relaxation(network);
  if (relaxation.enter(low.data(), high.data())) return {};
  return relaxation.latest_node();
}

// At least the size of each value on one box; or nothing, if one may overflow.
Doubles value_sizes(const Network& network, const Doubles& low, const Doubles& high) {
  Relaxation relaxation(network);
  Numbers sizes;
  if (count_boxes(network, low, high) == 1 && relaxation.enter(low.data(), high.data())) {
    for (std::size_t value = 0; value < network.values(); ++value) {
      const Range range = relaxation.range_of(value);
      sizes.push_back(std::max(-range.low, range.high));
    }
  }
  return to_array(sizes);
}

// (margin, noise, refuted, slope, scores, hints), each with one row for each box.
py::tuple judge_claims(const Network& network, const Doubles& low, const Doubles& high,
                       const Indices& sets, const ClaimTable& table, std::size_t most_hints,
                       bool try_refuting) {
  const std::size_t boxes = count_boxes(network, low, high), inputs = network.inputs();
  auto margin = filled({boxes}, -kInfinity), noise = filled({boxes}, 0.0);
  auto slope = filled({boxes, inputs}, 0.0), scores = filled({boxes, inputs}, 0.0);
  auto refuted = filled({boxes}, false);
  auto hints = filled({boxes, most_hints}, 0.0F);
  {
    const py::gil_scoped_release release;
    Relaxation relaxation(network);
    ClaimJudge judge(relaxation, table);
    Attempt attempt, worst;
    for (std::size_t b = 0; b < boxes; ++b) {
      if (!relaxation.enter(low.data() + b * inputs, high.data() + b * inputs)) continue;
      const auto set = static_cast<std::size_t>(sets.data()[b]);
      float* next_hint = hints.mutable_data() + b * most_hints;
      for (std::size_t clause = table.set_start.at(set); clause < table.set_start.at(set + 1);
           ++clause) {
        judge.attempt(clause, attempt);
        const Numbers& mixture = attempt.mixture;
        if (mixture.size() > 1) next_hint = std::copy(mixture.begin(), mixture.end(), next_hint);
        if (try_refuting && attempt.line.least <= 0 && judge.refute(clause))
          refuted.mutable_data()[b] = true;
        if (clause == table.set_start[set] || attempt.line.least < worst.line.least)
          std::swap(worst, attempt);
      }
      margin.mutable_data()[b] = worst.line.least;
      noise.mutable_data()[b] = worst.line.noise;
      std::copy_n(worst.line.slope.data(), inputs, slope.mutable_data() + b * inputs);
      relaxation.score_inputs(worst.line, scores.mutable_data() + b * inputs);
    }
  }
  return py::make_tuple(margin, noise, refuted, slope, scores, hints);
}

// (slope, rounding, scores), each with one row for each box.
py::tuple judge_slopes(const Network& network, const Doubles& low, const Doubles& high,
                       const Numbers& factors, const std::vector<std::size_t>& named,
                       const Numbers& directions, const Numbers& weights) {
  const std::size_t boxes = count_boxes(network, low, high), inputs = network.inputs();
  if (factors.size() != network.outputs())
    throw py::value_error("the factors do not fit the network");
  auto slope = filled({boxes, named.size()}, -kInfinity), rounding = filled({boxes}, kInfinity);
  auto scores = filled({boxes, inputs}, 0.0);
  {
    const py::gil_scoped_release release;
    Relaxation relaxation(network);
    SlopeJudge judge(relaxation, factors);
    for (std::size_t b = 0; b < boxes; ++b) {
      if (!relaxation.enter(low.data() + b * inputs, high.data() + b * inputs)) continue;
      rounding.mutable_data()[b] = judge.rounding();
      for (std::size_t k = 0; k < named.size(); ++k) {
        slope.mutable_data()[b * named.size() + k] =
            judge.least(named[k], directions[k], weights[k], scores.mutable_data() + b * inputs);
      }
    }
  }
  return py::make_tuple(slope, rounding, scores);
}

// (slope, constant, scores), each with one row for each box and in the first two an entry for each
// of `rows`. At every centred point x of a box, slope . x + constant <= row . outputs.
py::tuple draw_lines(const Network& network, const Doubles& low, const Doubles& high,
                     const Doubles& rows) {
  const std::size_t boxes = count_boxes(network, low, high), inputs = network.inputs();
  const std::size_t count = static_cast<std::size_t>(rows.size()) / network.outputs();
  auto slope = filled({boxes, count, inputs}, 0.0), constant = filled({boxes, count}, -kInfinity);
  auto scores = filled({boxes, inputs}, 0.0);
  {
    const py::gil_scoped_release release;
    Relaxation relaxation(network);
    Line line;
    for (std::size_t b = 0; b < boxes; ++b) {
      if (!relaxation.enter(low.data() + b * inputs, high.data() + b * inputs)) continue;
      for (std::size_t n = 0, at = b * count; n < count; ++n, ++at) {
        relaxation.bound(rows.data() + n * network.outputs(), line);
        for (std::size_t i = 0; i < inputs; ++i) {
          line.least -=
              line.slope[i] * (line.slope[i] > 0 ? relaxation.low() : relaxation.high())[i];
        }
        constant.mutable_data()[at] = line.least;
        std::copy_n(line.slope.data(), inputs, slope.mutable_data() + at * inputs);
        relaxation.score_inputs(line, scores.mutable_data() + b * inputs);
      }
    }
  }
  return py::make_tuple(slope, constant, scores);
}

Branch make_root(const Doubles& low, const Doubles& high, std::size_t set, std::size_t clauses,
                 bool by_neurons, bool may_choose) {
  Branch root;
  root.low = to_vector<double>(low);
  root.high = to_vector<double>(high);
  root.set = set;
  root.goal.resize(clauses);
  std::iota(root.goal.begin(), root.goal.end(), 0);
  root.by_neurons = by_neurons;
  root.may_choose = may_choose;
  return root;
}

template <class Element>
py::bytes packed(const std::vector<Element>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(Element)};
}

template <class Element>
void unpack(const py::handle& bytes, std::vector<Element>& values) {
  const auto text = bytes.cast<std::string>();
  values.resize(text.size() / sizeof(Element));
  std::copy_n(text.data(), values.size() * sizeof(Element), reinterpret_cast<char*>(values.data()));
}

// For a worker that runs the same release, on a CPU of the same byte order and word size.
py::tuple state_of(const Branch& branch) {
  const Guess& guess = branch.prospect.guess;
  return py::make_tuple(
      packed(branch.low), packed(branch.high), packed(branch.goal), packed(branch.neurons),
      packed(guess.slope), packed(guess.mixture), packed(guess.splits), branch.set,
      branch.by_neurons, branch.depth, branch.share, branch.margin, packed(branch.prospect.offers),
      branch.prospect.value, packed(branch.prospect.losses), packed(branch.prospect.merit),
      packed(std::vector{branch.round}), branch.may_choose);
}

Branch branch_of(const py::tuple& state) {
  Branch branch;
  unpack(state[0], branch.low);
  unpack(state[1], branch.high);
  unpack(state[2], branch.goal);
  unpack(state[3], branch.neurons);
  unpack(state[4], branch.prospect.guess.slope);
  unpack(state[5], branch.prospect.guess.mixture);
  unpack(state[6], branch.prospect.guess.splits);
  branch.set = state[7].cast<std::size_t>();
  branch.by_neurons = state[8].cast<bool>();
  branch.depth = state[9].cast<int>();
  branch.share = state[10].cast<double>();
  branch.margin = state[11].cast<double>();
  unpack(state[12], branch.prospect.offers);
  branch.prospect.value = state[13].cast<double>();
  unpack(state[14], branch.prospect.losses);
  unpack(state[15], branch.prospect.merit);
  std::vector<std::optional<Round>> round;
  unpack(state[16], round);
  branch.round = round.at(0);
  branch.may_choose = state[17].cast<bool>();
  return branch;
}

// Moves them out: [((nodes, cuts, hints) before the gap, branch)].
py::list take_gaps(Fragment& fragment) {
  py::list gaps;
  for (Fragment::Gap& gap : fragment.gaps)
    gaps.append(py::make_tuple(gap.at, std::move(gap.branch)));
  fragment.gaps.clear();
  return gaps;
}

// ((nodes, cuts, hints) or None, suspects)
py::tuple by_cases(const Network& network, const ClaimTable& table, std::size_t sides,
                   const Numbers& low, const Numbers& high,
                   const std::function<void(double)>& spend) {
  if (low.size() != network.inputs() || high.size() != low.size()) {
    throw py::value_error("the box does not fit the network");
  }
  Cases found;
  {
    const py::gil_scoped_release release;
    found = prove_by_cases(network, table, sides, low, high, spend);
  }
  if (!found.is_proved) return py::make_tuple(py::none(), to_array(found.suspects));
  return py::make_tuple(
      py::make_tuple(to_array(found.nodes), to_array(found.cuts), to_array(found.hints)),
      to_array(found.suspects));
}

void define_prover(py::module_& module) {
  using Unlocked = py::call_guard<py::gil_scoped_release>;
  py::class_<Branch>(module, "Branch")
      .def(py::init(&make_root))
      .def(py::pickle(&state_of, &branch_of))
      .def_readonly("low", &Branch::low)
      .def_readonly("high", &Branch::high)
      .def_readonly("depth", &Branch::depth)
      .def_readonly("margin", &Branch::margin)
      .def("bytes", &Branch::bytes);
  py::class_<Suspect>(module, "Suspect")
      .def_readonly("point", &Suspect::point)
      .def_readonly("margin", &Suspect::margin);
  py::class_<Fragment>(module, "Fragment")
      .def("parts",
           [](const Fragment& self) {
             return py::make_tuple(to_array(self.nodes), to_array(self.cuts), to_array(self.hints));
           })
      .def("take_gaps", &take_gaps)
      .def_readonly("proved", &Fragment::proved)
      .def_readonly("stuck", &Fragment::stuck)
      .def_readonly("suspect", &Fragment::suspect);
  py::class_<Prover>(module, "Prover")
      .def(py::init<const Network&, const ClaimTable&, std::vector<bool>>(), py::keep_alive<1, 2>(),
           py::keep_alive<1, 3>())
      .def("run", &Prover::run, Unlocked())
      .def("attack", &Prover::attack, Unlocked());
}

}  // namespace
}  // namespace search

PYBIND11_MODULE(_bounds, module) {
  py::class_<search::Network>(module, "Network")
      .def(py::init(&search::make_network))
      .def_static("joint", &search::make_joint)
      .def("use_integers", &search::use_integers)
      .def("use_deviation", &search::use_deviation)
      .def("centred", &search::centred)
      .def("draw_lines", &search::draw_lines)
      .def("may_overflow", &search::may_overflow)
      .def("value_sizes", &search::value_sizes)
      .def("judge_claims", &search::judge_claims)
      .def("judge_slopes", &search::judge_slopes);
  py::class_<search::ClaimTable>(module, "ClaimTable").def(py::init(&search::make_table));
  module.def("prove_by_cases", &search::by_cases);
  search::define_prover(module);
  search::rates::define_bindings(module);
}
