// ouroboros._runtime: the runtime's own loader and engine, for the Python package.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <limits>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "binding.h"
#include "bundle/container.h"
#include "check/check.h"
#include "check/curve.h"
#include "check/rounding.h"
#include "error.h"
#include "model.h"

namespace py = pybind11;

namespace {

using Floats = Array<float>;
using PyLayer =
    std::tuple<Floats, Floats, std::string, std::vector<float>,
               std::vector<std::pair<std::size_t, std::size_t>>, std::string, Array<std::uint32_t>>;

std::vector<float> to_vector(const Floats& array) {
  return {array.data(), array.data() + array.size()};
}

// Even a conversion that does nothing takes longer than a small model's row.
template <class Element>
Array<Element> as_array(const py::array& rows) {
  if (reinterpret_cast<std::uintptr_t>(rows.data()) % alignof(Element) != 0) {
    return Array<Element>(rows.attr("copy")());
  }
  return py::isinstance<Array<Element>>(rows) ? py::reinterpret_borrow<Array<Element>>(rows)
                                              : Array<Element>(rows);
}

// (outputs, status, rows answered)
template <class Engine, class Rows>
py::tuple infer(const Engine& engine, std::size_t inputs, std::size_t outputs, const Rows& rows) {
  if (rows.ndim() != 2 || static_cast<std::size_t>(rows.shape(1)) != inputs) {
    throw py::value_error("expected rows of " + std::to_string(inputs) + " inputs");
  }
  const auto count = static_cast<std::size_t>(rows.shape(0));
  Floats answers({count, outputs});
  float* into = answers.mutable_data();
  std::size_t answered = 0;
  ouro_status status = OURO_OK;
  {
    const py::gil_scoped_release release;
    if (count > 0) status = engine.infer_batch(rows.data(), count, into, &answered);
  }
  return py::make_tuple(answers, static_cast<int>(status), answered);
}

// Runs a network that has no proof, on any input but NaN.
struct Evaluator {
  std::size_t inputs;
  std::size_t outputs;
  ouro::Engine engine;
};

Evaluator make_evaluator(const Floats& centre, const std::vector<PyLayer>& layers) {
  ouro::Network network{to_vector(centre), {}};
  for (const auto& [weight, bias, activation, parameters, sources, op, columns] : layers) {
    const auto outputs = static_cast<std::size_t>(bias.size());
    const auto terms = static_cast<std::size_t>(std::max(weight.size(), columns.size()));
    ouro::Layer& layer = network.nodes.emplace_back(ouro::Layer{
        terms / std::max<std::size_t>(outputs, 1), outputs, to_vector(weight), to_vector(bias)});
    ouro::set_operator(layer, op);
    layer.columns.assign(columns.data(), columns.data() + columns.size());
    ouro::set_activation(layer, activation, parameters);
    for (const auto& [first, count] : sources) layer.sources.push_back({first, count});
  }
  ouro::confirm_well_formed(network);
  const std::size_t inputs = network.inputs();
  const float infinity = std::numeric_limits<float>::infinity();
  const ouro::Guard open{std::vector<float>(inputs, -infinity),
                         std::vector<float>(inputs, infinity), std::vector<bool>(inputs), false};
  return {inputs, network.outputs(), ouro::Engine(network, open, nullptr)};
}

std::vector<PyLayer> nodes_of(const ouro_model& model) {
  std::vector<PyLayer> nodes;
  for (const ouro::Layer& layer : model.bundle.network.nodes) {
    auto& [weight, bias, activation, parameters, sources, op, columns] = nodes.emplace_back();
    weight = Floats({layer.outputs, layer.weight.size() / layer.outputs}, layer.weight.data());
    columns = Array<std::uint32_t>({layer.outputs, layer.columns.size() / layer.outputs},
                                   layer.columns.data());
    op = ouro::kOperatorNames[static_cast<std::size_t>(layer.op)];
    bias = Floats(py::ssize_t_cast(layer.outputs), layer.bias.data());
    activation = ouro::name_of(layer.activation);
    parameters = {layer.parameters.first, layer.parameters.second};
    parameters.resize(ouro::parameter_count(layer.activation));
    for (const auto& [first, count] : layer.sources) sources.emplace_back(first, count);
  }
  return nodes;
}

// ([(bits, shift, centre)], [(weight, bias, shift)], output bits)
py::tuple integers_of(const ouro_model& model) {
  const ouro::Integers& integers = model.bundle.integers.value();
  py::list inputs, layers;
  for (const auto& [bits, shift, centre] : integers.inputs) {
    inputs.append(py::make_tuple(bits, shift, centre));
  }
  for (const auto& [weight, bias, shift] : integers.layers) {
    layers.append(py::make_tuple(
        Array<std::int32_t>({bias.size(), weight.size() / bias.size()}, weight.data()),
        Array<std::int64_t>(py::ssize_t_cast(bias.size()), bias.data()), shift));
  }
  return py::make_tuple(inputs, layers, integers.output_bits);
}

// [(knots, values, is double, bits)]
py::list tables_of(const ouro_model& model) {
  py::list tables;
  for (const ouro::Table& table : model.bundle.encoder) {
    const std::size_t knots = table.knots.size();
    tables.append(
        py::make_tuple(Array<double>(py::ssize_t_cast(knots), table.knots.data()),
                       Array<std::int32_t>({knots + 1, table.features}, table.values.data()),
                       table.is_double, table.bits));
  }
  return tables;
}

// Floats stay as they are, unless the model needs doubles. Other numbers become doubles.
py::tuple answer(const ouro_model& model, const py::array& rows) {
  const std::size_t inputs = ouro_input_count(&model), outputs = ouro_output_count(&model);
  return py::isinstance<py::array_t<float>>(rows) && !model.needs_double
             ? infer(model, inputs, outputs, as_array<float>(rows))
             : infer(model, inputs, outputs, as_array<double>(rows));
}

// [(answered, clamped, refused)], of whole rows and then of each input
std::vector<std::array<std::uint64_t, 3>> counts_of(const ouro_model& model) {
  std::vector<std::array<std::uint64_t, 3>> all;
  for (std::size_t k = 0; k <= ouro_input_count(&model); ++k) {
    const ouro_counts own = k == 0 ? ouro_counts_of(&model) : ouro_counts_of_input(&model, k - 1);
    all.push_back({own.answered, own.clamped, own.refused});
  }
  return all;
}

// What the load in this thread asks, now and then, for a reason to give up.
thread_local const py::object* stop_reason = nullptr;

// Lets Python handle its signals, so that Ctrl-C ends a check. What a handler raises stays set.
void pause_for_python() {
  using Clock = std::chrono::steady_clock;
  thread_local Clock::time_point latest;
  if (Clock::now() - latest < std::chrono::milliseconds(50))
    return;  // The lock can be slow to get.
  const ouro::DefaultFloatMode mode;
  const py::gil_scoped_acquire lock;
  latest = Clock::now();
  std::string reason;
  try {
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    if (stop_reason != nullptr) reason = (*stop_reason)().cast<std::string>();
  } catch (py::error_already_set& raised) {
    raised.restore();
    reason = "it was interrupted";
  }
  if (!reason.empty()) throw ouro::Error(OURO_ERROR_LIMIT, reason);
}

class Watch {
 public:
  explicit Watch(const py::object& reason) : before_(std::exchange(stop_reason, &reason)) {}
  ~Watch() { stop_reason = before_; }
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;

 private:
  const py::object* before_;
};

ouro_model check_until(const py::bytes& file, const py::object& reason) {
  const Watch watch(reason);
  ouro_options options = OURO_OPTIONS_INIT;
  options.allow_real = 1;
  const auto bytes = static_cast<std::string_view>(file);
  const py::gil_scoped_release release;
  return ouro::load_model(bytes, options);
}

void check_against(const py::bytes& first, const py::bytes& second, const py::object& reason) {
  const Watch watch(reason);
  const auto own = static_cast<std::string_view>(first),
             other = static_cast<std::string_view>(second);
  const py::gil_scoped_release release;
  const ouro::DefaultFloatMode mode;
  ouro::Work work(UINT64_MAX);
  ouro::check_against(ouro::read_bundle(ouro::Container(own)),
                      ouro::read_bundle(ouro::Container(other)), work);
}

void confirm_implied(const std::string& proved, const std::vector<double>& found,
                     const std::string& required) {
  const ouro::SpecSet has = ouro::read_specs(proved, "the spec", OURO_ERROR_ARGUMENT);
  const ouro::SpecSet needs = ouro::read_specs(required, "the required spec", OURO_ERROR_ARGUMENT);
  if (!found.empty() && found.size() != has.specs.size()) {
    throw py::value_error("expected a number for each spec");
  }
  ouro::Work work(UINT64_MAX);
  ouro::check_required_domain(has, needs, work);
  ouro::check_requirement(has, found, needs, work);
}

// As its guard tests them: [(bound, [(input, factor, its slack or its shift)])]
py::list assumptions_of(const ouro_model& model) {
  py::list all;
  const auto add = [&](auto bound, const auto& first, std::size_t count, const auto& fields) {
    py::list parts;
    for (std::size_t n = 0; n < count; ++n) parts.append(fields(first[n]));
    all.append(py::make_tuple(bound, parts));
  };
  if (model.intake) {
    for (const auto& [parts, bound] : model.intake->assumptions()) {
      add(bound, parts, parts.size(),
          [](const auto& part) { return py::make_tuple(part.input, part.factor, part.slack); });
    }
    return all;
  }
  const ouro_int_network& network = model.integers->network();
  for (std::uint32_t k = 0; k < network.assumption_count; ++k) {
    const auto& [bound, count, parts] = network.assumptions[k];
    add(bound, parts, count,
        [](const auto& part) { return py::make_tuple(part.input, part.factor, part.shift); });
  }
  return all;
}

ouro_model load(const py::bytes& file, const std::optional<std::string>& require,
                const std::optional<std::string>& kernel, std::uint64_t work_limit, bool clamp,
                bool allow_real, const std::optional<std::string>& backend,
                const std::optional<std::string>& onnxruntime, std::uint32_t device,
                std::uint32_t threads, std::uint64_t compare_every, bool unknown_as_missing) {
  ouro_options options = OURO_OPTIONS_INIT;
  options.require = or_null(require);
  options.kernel = or_null(kernel);
  options.work_limit = work_limit;
  options.clamp = clamp;
  options.allow_real = allow_real;
  options.backend = or_null(backend);
  options.onnxruntime = or_null(onnxruntime);
  options.device = device;
  options.threads = threads;
  options.compare_every = compare_every;
  options.unknown_as_missing = unknown_as_missing;
  const auto bytes = static_cast<std::string_view>(file);
  const py::gil_scoped_release release;
  return ouro::load_model(bytes, options);
}

}  // namespace

PYBIND11_MODULE(_runtime, module) {
  // Raised with the arguments (status, message).
  static const py::handle error = py::exception<ouro::Error>(module, "Error").release();
  // NOLINTNEXTLINE(performance-unnecessary-value-param): pybind11 fixes the signature.
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      if (thrown) std::rethrow_exception(thrown);
    } catch (const ouro::Error& fault) {
      if (PyErr_Occurred() != nullptr) return;  // From pause_for_python.
      const py::object message = py::bytes(fault.what()).attr("decode")("utf-8", "replace");
      PyErr_SetObject(error.ptr(), py::make_tuple(static_cast<int>(fault.status()), message).ptr());
    }
  });

  module.attr("CURVES") = std::vector<std::string>(std::begin(ouro::kActivationNames),
                                                   std::end(ouro::kActivationNames));
  module.def("available_kernels", &ouro::available_kernels);
  ouro::Work::pause = pause_for_python;
  module.def("load", &load);
  module.def("check_until", &check_until);
  module.def("check_against", &check_against);
  module.def("confirm_implied", &confirm_implied);
  module.def("kind_of", [](const py::bytes& file) {
    return ouro::Container(static_cast<std::string_view>(file)).take_kind();
  });
  module.def("status_message",
             [](int status) { return ouro_status_message(static_cast<ouro_status>(status)); });
  module.def("read_file", [](const std::string& path) {
    return py::bytes(ouro::read_file(or_null(path), OURO_OPTIONS_INIT));
  });

  py::class_<Evaluator>(module, "Evaluator")
      .def(py::init(&make_evaluator))
      .def("infer", [](const Evaluator& self, const Floats& rows) {
        return infer(self.engine, self.inputs, self.outputs, rows);
      });

  py::class_<ouro_model>(module, "Model")
      .def_readonly("proved", &ouro_model::proved)
      .def_readonly("work", &ouro_model::work)
      .def("arithmetic", &ouro_arithmetic)
      .def("backend", &ouro_backend_name)
      .def("spec_text", [](const ouro_model& self) { return self.bundle.spec_text; })
      .def("centre", [](const ouro_model& self) { return self.bundle.network.centre; })
      .def("nodes", &nodes_of)
      .def("tables", &tables_of)
      .def("kernel", &ouro_kernel_name)
      .def("integers", &integers_of)
      .def("assumptions", &assumptions_of)
      .def("counts", &counts_of)
      .def("infer", &answer);

  define_filter(module);
  define_index(module);
  define_joint(module);
  define_onnx(module);
  define_signing(module);
}
