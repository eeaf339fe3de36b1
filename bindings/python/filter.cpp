// ouroboros._runtime.Filter, over the C API; and the parts with which the SDK builds a filter.
#include "filter/filter.h"

#include <memory>
#include <tuple>
#include <utility>

#include "binding.h"
#include "filter/filling.h"
#include "model.h"

namespace py = pybind11;

namespace {

using Words = Array<std::uint64_t>;
using Numbers = Array<double>;

// Numbers of the shape (count, width); and integers, or else bytes with their offsets.
using Keys = std::tuple<Numbers, std::optional<Words>, std::optional<Array<std::uint8_t>>,
                        std::optional<Array<std::size_t>>>;

ouro_filter_keys view_of(const Keys& keys) {
  const auto& [numbers, integers, bytes, offsets] = keys;
  const auto data = [](const auto& array) { return array ? array->data() : nullptr; };
  return {static_cast<std::size_t>(numbers.shape(0)),
          static_cast<std::size_t>(numbers.shape(1)),
          numbers.data(),
          data(integers),
          data(bytes),
          data(offsets)};
}

struct Filter {
  Filter(const py::bytes& file, const std::optional<Keys>& keys,
         const std::optional<std::string>& require, const std::optional<std::string>& kernel,
         std::uint64_t work_limit) {
    ouro_options options = OURO_OPTIONS_INIT;
    options.require = or_null(require);
    options.kernel = or_null(kernel);
    options.work_limit = work_limit;
    const auto bytes = static_cast<std::string_view>(file);
    const ouro_filter_keys view = keys ? view_of(*keys) : ouro_filter_keys{};
    ouro_filter* loaded = nullptr;
    call(ouro_filter_load_memory, bytes.data(), bytes.size(), keys ? &view : nullptr, &options,
         &loaded);
    filter.reset(loaded);
  }

  Array<std::uint8_t> query(const Keys& queries) const {
    const ouro_filter_keys view = view_of(queries);
    Array<std::uint8_t> answers(static_cast<py::ssize_t>(view.count));
    std::uint8_t* to = answers.mutable_data();
    {
      const py::gil_scoped_release release;
      if (const ouro_status status = ouro_filter_query(filter.get(), &view, to)) {
        throw ouro::Error(status, "the queries do not suit this filter");
      }
    }
    return answers;
  }

  void insert(const Keys& keys) const {
    const ouro_filter_keys view = view_of(keys);
    call(ouro_filter_insert, filter.get(), &view);
  }

  py::bytes serialize(const py::bytes& file) const {
    const auto source = static_cast<std::string_view>(file);
    std::size_t size = 0;
    call(ouro_filter_serialize, filter.get(), source.data(), source.size(), nullptr, &size);
    std::string bundle(size, '\0');
    call(ouro_filter_serialize, filter.get(), source.data(), source.size(), bundle.data(), &size);
    return bundle;
  }

  std::unique_ptr<ouro_filter, void (*)(ouro_filter*)> filter{nullptr, ouro_filter_free};
};

template <class Result>
auto member(Result (*function)(const ouro_filter*)) {
  return [function](const Filter& self) { return function(self.filter.get()); };
}

Words hashes_of(const Keys& keys, std::uint64_t seed) {
  using ouro::filter::Kind;
  const ouro_filter_keys view = view_of(keys);
  Kind kind = Kind::kColumns;
  if (view.integers != nullptr) kind = Kind::kUint64;
  if (view.offsets != nullptr) kind = Kind::kBytes;
  Words hashes(static_cast<py::ssize_t>(view.count));
  ouro::filter::hash_keys(view, kind, seed, 0, view.count, hashes.mutable_data());
  return hashes;
}

// The words, the four numbers of the layout, and the rate.
auto described(const ouro::filter::Stored& set) {
  return std::tuple(Words(static_cast<py::ssize_t>(set.words.size()), set.words.data()), set.probes,
                    set.layout, set.segment_bits, set.attempt, ouro::filter::Hashed(set).rate());
}

auto fixed_set(const Words& hashes, std::size_t stage, double rate) {
  std::vector<std::uint64_t> own(hashes.data(), hashes.data() + hashes.size());
  for (std::uint64_t& hash : own) hash = ouro::filter::for_stage(hash, stage);
  return described(ouro::filter::fixed_set(std::move(own), rate));
}

auto plain_set(const Words& hashes, double rate, std::uint64_t capacity) {
  return described(
      ouro::filter::plain_set({hashes.data(), hashes.data() + hashes.size()}, rate, capacity));
}

// The slots of all keys, and how many each has.
std::pair<Array<std::int64_t>, Array<std::int64_t>> slots_of(const Keys& keys,
                                                             std::uint32_t slot_bits,
                                                             std::uint32_t run,
                                                             std::vector<double> origins,
                                                             std::vector<std::uint8_t> shifts) {
  const ouro::filter::Features features{slot_bits, run, std::move(origins), std::move(shifts)};
  const ouro_filter_keys view = view_of(keys);
  if (view.offsets != nullptr && view.bytes == nullptr) throw py::value_error("offsets need bytes");
  const ouro::filter::DefaultMode mode;
  Array<std::int64_t> counts(static_cast<py::ssize_t>(view.count));
  std::int64_t total = 0;
  for (std::size_t k = 0; k < view.count; ++k) {
    std::int64_t count = 0;
    features.for_each_slot(ouro::filter::key_at(view, k), [&](std::uint64_t) { ++count; });
    total += counts.mutable_data()[k] = count;
  }
  Array<std::int64_t> slots(total);
  std::int64_t* next = slots.mutable_data();
  for (std::size_t k = 0; k < view.count; ++k) {
    features.for_each_slot(ouro::filter::key_at(view, k),
                           [&](std::uint64_t slot) { *next++ = static_cast<std::int64_t>(slot); });
  }
  return {slots, counts};
}

Array<bool> surely_passed(const ouro_model& model,
                          const std::vector<std::tuple<double, double, bool>>& sides,
                          const Numbers& features) {
  std::vector<ouro::filter::Side> box;
  box.reserve(sides.size());
  for (const auto& [low, high, whole] : sides) box.push_back({low, high, whole});
  const ouro::filter::DefaultMode mode;
  const ouro::filter::Scorer scorer(&model, box, ouro::filter::choose_kernel(nullptr));
  Array<bool> passed(features.shape(0));
  for (py::ssize_t k = 0; k < passed.size(); ++k) {
    passed.mutable_at(k) = scorer.surely_passes(features.data(k));
  }
  return passed;
}

}  // namespace

void define_filter(py::module_& module) {
  py::class_<Filter>(module, "Filter")
      .def(py::init<const py::bytes&, const std::optional<Keys>&, const std::optional<std::string>&,
                    const std::optional<std::string>&, std::uint64_t>())
      .def("query", &Filter::query)
      .def("insert", &Filter::insert)
      .def("serialize", &Filter::serialize)
      .def("keys_checked", member(ouro_filter_keys_checked))
      .def("proved_share", member(ouro_filter_proved_share))
      .def("expected_rate", member(ouro_filter_expected_rate))
      .def("worst_rate", member(ouro_filter_worst_rate))
      .def("nbytes", member(ouro_filter_bytes))
      .def("spec_text", member(ouro_filter_spec_text))
      .def("kernel", member(ouro_filter_kernel_name));
  module.def("hashes_of", &hashes_of);
  module.def("fuse_cells", &ouro::filter::fuse_cells);
  module.def("fixed_set", &fixed_set);
  module.def("plain_set", &plain_set);
  module.def("slots_of", &slots_of);
  module.def("surely_passed", &surely_passed);
}
