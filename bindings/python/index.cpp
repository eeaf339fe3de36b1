// ouroboros._runtime.Index, over the C API.
#include <memory>
#include <utility>

#include "binding.h"
#include "ouroboros_index.h"

namespace py = pybind11;

namespace {

using Sorted = Array<std::uint64_t>;
using Positions = Array<std::size_t>;

struct Index {
  Index(const py::bytes& file, std::optional<Sorted> given,
        const std::optional<std::string>& require, const std::optional<std::string>& kernel)
      : keys(std::move(given)) {
    ouro_options options = OURO_OPTIONS_INIT;
    options.require = or_null(require);
    options.kernel = or_null(kernel);
    const auto bytes = static_cast<std::string_view>(file);
    ouro_index* loaded = nullptr;
    call(ouro_index_load_memory, bytes.data(), bytes.size(), keys ? keys->data() : nullptr,
         keys ? static_cast<std::size_t>(keys->size()) : 0, &options, &loaded);
    index.reset(loaded);
  }

  Positions lower_bounds(const Sorted& queries) const {
    Positions positions(queries.size());
    std::size_t* to = positions.mutable_data();
    const auto count = static_cast<std::size_t>(queries.size());
    {
      const py::gil_scoped_release release;
      ouro_index_lower_bounds(index.get(), queries.data(), count, to);
    }
    return positions;
  }

  std::pair<std::size_t, std::size_t> range(std::uint64_t low, std::uint64_t high) const {
    const ouro_span span = ouro_index_range(index.get(), low, high);
    return {span.begin, span.end};
  }

  Positions windows(const Sorted& queries) const {
    Positions ends({queries.size(), py::ssize_t{2}});
    std::size_t* to = ends.mutable_data();
    for (py::ssize_t k = 0; k < queries.size(); ++k) {
      const ouro_span span = ouro_index_window(index.get(), queries.data()[k]);
      *to++ = span.begin;
      *to++ = span.end;
    }
    return ends;
  }

  std::optional<Sorted> keys;
  std::unique_ptr<ouro_index, void (*)(ouro_index*)> index{nullptr, ouro_index_free};
};

template <class Result>
auto member(Result (*function)(const ouro_index*)) {
  return [function](const Index& self) { return function(self.index.get()); };
}

}  // namespace

void define_index(py::module_& module) {
  py::class_<Index>(module, "Index")
      .def(py::init<const py::bytes&, std::optional<Sorted>, const std::optional<std::string>&,
                    const std::optional<std::string>&>())
      .def("lower_bounds", &Index::lower_bounds)
      .def("range", &Index::range)
      .def("windows", &Index::windows)
      .def("keys_checked", member(ouro_index_keys_checked))
      .def("key_count", member(ouro_index_key_count))
      .def("epsilon", member(ouro_index_epsilon))
      .def("nbytes", member(ouro_index_bytes))
      .def("spec_text", member(ouro_index_spec_text))
      .def("kernel", member(ouro_index_kernel_name));
}
