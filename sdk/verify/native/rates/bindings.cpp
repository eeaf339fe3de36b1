// The part of ouroboros.verify._bounds that is for monotonicity and sensitivity.
#include "rates/bindings.h"

#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include <limits>
#include <utility>

#include "exact.h"
#include "rates/tree.h"

namespace py = pybind11;

namespace search::rates {
namespace {

using Doubles = py::array_t<double, py::array::c_style | py::array::forcecast>;

std::unique_ptr<SlopeTree> make_tree(const Network& network, Numbers low, Numbers high,
                                     Numbers factors, const Numbers& least, const Numbers& most,
                                     double most_fall) {
  for (const std::size_t size : {low.size(), high.size(), least.size(), most.size()}) {
    if (size != network.inputs()) throw py::value_error("the box does not fit the network");
  }
  if (factors.size() != network.outputs()) {
    throw py::value_error("the factors do not fit the network");
  }
  Move move;
  for (std::size_t i = 0; i < least.size(); ++i) move.push_back({least[i], most[i]});
  return SlopeTree::make(network, std::move(low), std::move(high), std::move(factors),
                         std::move(move), most_fall);
}

// (nodes, cuts)
py::tuple take_proof(SlopeTree& tree) {
  const Steps proof = tree.take_proof();
  return py::make_tuple(
      py::array_t<std::int32_t>(py::ssize_t_cast(proof.nodes.size()), proof.nodes.data()),
      Doubles(py::ssize_t_cast(proof.cuts.size()), proof.cuts.data()));
}

// For each box and neuron: its value, if that is the same all over the box; or else NaN.
Doubles constant_values(const Network& network, const Doubles& low, const Doubles& high) {
  const std::size_t inputs = network.inputs(), neurons = network.neurons();
  if (static_cast<std::size_t>(low.shape(1)) != inputs || high.size() != low.size()) {
    throw py::value_error("the boxes do not fit the network");
  }
  const auto boxes = static_cast<std::size_t>(low.shape(0));
  Doubles values({boxes, neurons});
  double* const found = values.mutable_data();
  std::fill_n(found, boxes * neurons, std::numeric_limits<double>::quiet_NaN());
  Relaxation relaxation(network);
  for (std::size_t b = 0; b < boxes; ++b) {
    if (!relaxation.enter(low.data() + b * inputs, high.data() + b * inputs)) continue;
    const ExactBounds exact(relaxation);
    for (std::size_t n = 0; n < neurons; ++n) {
      const Range range = exact.range_of(inputs + n);
      if (range.low == range.high) found[b * neurons + n] = range.low;
    }
  }
  return values;
}

}  // namespace

void define_bindings(py::module_& module) {
  module.def("constant_values", &constant_values);
  py::class_<SlopeTree>(module, "SlopeTree")
      .def("grow", &SlopeTree::grow, py::call_guard<py::gil_scoped_release>())
      .def("take_suspect", &SlopeTree::take_suspect)
      .def("take_proof", &take_proof)
      .def_property_readonly("is_open", &SlopeTree::is_open)
      .def_property_readonly("has_failed", &SlopeTree::has_failed)
      .def_property_readonly("branches", &SlopeTree::branches);
  module.def("slope_tree", &make_tree);
}

}  // namespace search::rates
