// ouroboros._runtime.Index, over the C API; and the fitter, for stages that are partly trained.
#include <memory>
#include <utility>
#include <vector>

#include "binding.h"
#include "index/fit.h"
#include "ouroboros_index.h"

namespace py = pybind11;

namespace {

using Positions = Array<std::size_t>;

// An array of uint64, int64 or float64, or a list of bytes, which it keeps alive.
class HostKeys {
 public:
  explicit HostKeys(const py::object& given) {
    if (py::isinstance<py::list>(given)) {
      kept_ = py::tuple(given);
      for (const py::handle each : kept_) {
        const auto text = static_cast<std::string_view>(each.cast<py::bytes>());
        texts_.push_back({text.data(), text.size()});
      }
      view_ = {OURO_KEY_BYTES, texts_.size(), texts_.data()};
    } else if (const char kind = given.cast<py::array>().dtype().kind(); kind == 'f') {
      take<double>(OURO_KEY_FLOAT64, given);
    } else if (kind == 'i') {
      take<std::int64_t>(OURO_KEY_INT64, given);
    } else {
      take<std::uint64_t>(OURO_KEY_UINT64, given);
    }
  }

  const ouro_keys* view() const { return &view_; }

 private:
  template <class Number>
  void take(ouro_key_type type, const py::object& given) {
    const Array<Number> array(given);
    view_ = {type, static_cast<std::size_t>(array.size()), array.data()};
    kept_ = array;
  }

  py::object kept_;
  std::vector<ouro_bytes> texts_;
  ouro_keys view_{};
};

struct Index {
  static Index open(const py::bytes& file, const py::object& keys,
                    const std::optional<std::string>& require,
                    const std::optional<std::string>& kernel) {
    ouro_options options = OURO_OPTIONS_INIT;
    options.require = or_null(require);
    options.kernel = or_null(kernel);
    const auto bytes = static_cast<std::string_view>(file);
    auto own = keys.is_none() ? nullptr : std::make_unique<HostKeys>(keys);
    ouro_index* opened = nullptr;
    call(ouro_index_open_memory, bytes.data(), bytes.size(), own ? own->view() : nullptr, &options,
         &opened);
    return {std::move(own), {opened, ouro_index_free}};
  }

  static Index build(const py::object& keys, std::size_t epsilon) {
    auto own = std::make_unique<HostKeys>(keys);
    ouro_index* built = nullptr;
    call(ouro_index_build, own->view(), epsilon, nullptr, &built);
    return {std::move(own), {built, ouro_index_free}};
  }

  py::bytes serialize() const {
    std::size_t size = 0;
    call(ouro_index_serialize, index.get(), nullptr, &size);
    std::string bundle(size, '\0');
    call(ouro_index_serialize, index.get(), bundle.data(), &size);
    return bundle;
  }

  // `ask` writes so many `numbers` for each query.
  template <class Ask>
  static Positions answers(const py::object& queries, std::size_t numbers, Ask ask) {
    const HostKeys asked(queries);
    Positions found(static_cast<py::ssize_t>(numbers * asked.view()->count));
    std::size_t* to = found.mutable_data();
    {
      const py::gil_scoped_release release;
      if (const ouro_status status = ask(asked.view(), to)) {
        throw ouro::Error(status, "the queries do not suit this index");
      }
    }
    return found;
  }

  Positions search(const py::object& queries, bool or_equal) const {
    return answers(queries, 1, [&](const ouro_keys* asked, std::size_t* to) {
      return ouro_index_search(index.get(), asked, or_equal, to);
    });
  }

  Positions windows(const py::object& queries) const {
    return answers(queries, 2, [&](const ouro_keys* asked, std::size_t* to) {
      return ouro_index_windows(index.get(), asked, reinterpret_cast<ouro_span*>(to));
    });
  }

  std::unique_ptr<HostKeys> keys;
  std::unique_ptr<ouro_index, void (*)(ouro_index*)> index;
};

template <class Result>
auto member(Result (*function)(const ouro_index*)) {
  return [function](const Index& self) { return function(self.index.get()); };
}

// [(last, top, slope, shift)] for segments that cover the keys from `first` to `last`.
py::list fit_segments(const Array<std::uint64_t>& sorted, std::size_t epsilon, std::uint64_t first,
                      std::uint64_t last) {
  using namespace ouro::index;
  if (first > last || epsilon < 1 || epsilon > kMaxEpsilon) throw py::value_error("bad arguments");
  const Stage stage = fit(ouro::index::Numbers(*HostKeys(sorted).view()), epsilon, first, last);
  py::list found;
  for (std::size_t k = 0; k < stage.last.size(); ++k) {
    const Segment& own = stage.segments[k];
    found.append(py::make_tuple(stage.last[k], own.top, own.form >> kShiftBits, own.shift()));
  }
  return found;
}

}  // namespace

void define_index(py::module_& module) {
  module.def("fit_segments", &fit_segments);
  py::class_<Index>(module, "Index")
      .def(py::init(&Index::open))
      .def_static("build", &Index::build)
      .def("serialize", &Index::serialize)
      .def("search", &Index::search)
      .def("windows", &Index::windows)
      .def("keys_checked", member(ouro_index_keys_checked))
      .def("key_count", member(ouro_index_key_count))
      .def("epsilon", member(ouro_index_epsilon))
      .def("nbytes", member(ouro_index_bytes))
      .def("spec_text", member(ouro_index_spec_text))
      .def("kernel", member(ouro_index_kernel_name));
}
