// Runs a user's ONNX file on the CPU, in the same copy of ONNX Runtime that the back ends use.
// Its Python module is a second copy, and importing that would bar the GPU providers.
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "backend/onnx/runtime.h"
#include "binding.h"

namespace py = pybind11;
using namespace ouro::onnx;

namespace {

// ONNX's number for each type that a network may compute in, and numpy's letter.
struct Element {
  int number;
  char letter;
};
constexpr Element kElements[] = {{kHalfElements, 'e'},
                                 {kFloatElements, 'f'},
                                 {kDoubleElements, 'd'},
                                 {kInt32Elements, 'i'},
                                 {kInt64Elements, 'l'}};

template <class Matches>
Element find_element(Matches matches) {
  for (const Element& element : kElements) {
    if (matches(element)) return element;
  }
  throw ouro::Error(OURO_ERROR_ARGUMENT, "a tensor is not of floats, int32 or int64");
}

class OnnxSession {
 public:
  OnnxSession(const std::optional<std::string>& library, std::string_view model, bool rewrites)
      : runtime_(open_runtime(or_null(library), Provider::kCpu)),
        api_(*runtime_.api),
        session_(start(model, rewrites)) {}

  // The values of each output, in one dimension.
  std::vector<py::array> run(const std::map<std::string, py::array>& given,
                             const std::vector<std::string>& outputs) const {
    std::vector<py::array> arrays, answers;
    std::vector<Owned<OrtValue>> tensors;
    std::vector<const char*> names;
    std::vector<const OrtValue*> inputs;
    for (const auto& [name, values] : given) {
      names.push_back(name.c_str());
      tensors.push_back(tensor_over(arrays.emplace_back(values.attr("copy")("C"))));
      inputs.push_back(tensors.back().get());
    }
    answers.reserve(outputs.size());
    for (const std::string& output : outputs) {
      const char* to = output.c_str();
      answers.push_back(copy_of(
          runtime_.create("run it", api_.ReleaseValue, api_.Run, session_.get(), nullptr,
                          names.data(), inputs.data(), inputs.size(), &to, std::size_t{1})));
    }
    return answers;
  }

 private:
  Owned<OrtSession> start(std::string_view model, bool rewrites) const {
    constexpr const char* kDoing = "load it";
    const auto options =
        runtime_.create(kDoing, api_.ReleaseSessionOptions, api_.CreateSessionOptions);
    const int level = rewrites ? kAllGraphRewrites : kNoGraphRewrites;
    runtime_.check(api_.SetSessionGraphOptimizationLevel(options.get(), level), kDoing);
    runtime_.check(api_.SetSessionLogSeverityLevel(options.get(), kLogFatal), kDoing);
    runtime_.check(api_.SetIntraOpNumThreads(options.get(), 1), kDoing);
    return runtime_.create(kDoing, api_.ReleaseSession, api_.CreateSessionFromArray,
                           runtime_.environment, model.data(), model.size(), options.get());
  }

  Owned<OrtValue> tensor_over(py::array& values) const {
    constexpr const char* kDoing = "give it its input";
    const std::vector<std::int64_t> shape(values.shape(), values.shape() + values.ndim());
    const Element element =
        find_element([&](Element each) { return each.letter == values.dtype().char_(); });
    const auto memory = runtime_.create(kDoing, api_.ReleaseMemoryInfo, api_.CreateCpuMemoryInfo,
                                        kDeviceAllocator, kDefaultMemory);
    return runtime_.create(kDoing, api_.ReleaseValue, api_.CreateTensorWithDataAsOrtValue,
                           memory.get(), values.mutable_data(),
                           static_cast<std::size_t>(values.nbytes()), shape.data(), shape.size(),
                           element.number);
  }

  py::array copy_of(const Owned<OrtValue>& tensor) const {
    constexpr const char* kDoing = "read its output";
    const auto form = runtime_.create(kDoing, api_.ReleaseTensorTypeAndShapeInfo,
                                      api_.GetTensorTypeAndShape, tensor.get());
    int number = 0;
    std::size_t count = 0;
    void* data = nullptr;
    runtime_.check(api_.GetTensorElementType(form.get(), &number), kDoing);
    runtime_.check(api_.GetTensorShapeElementCount(form.get(), &count), kDoing);
    runtime_.check(api_.GetTensorMutableData(tensor.get(), &data), kDoing);
    const Element element = find_element([&](Element each) { return each.number == number; });
    return {py::dtype(std::string(1, element.letter)), {static_cast<py::ssize_t>(count)}, {}, data};
  }

  Runtime runtime_;
  const Api& api_;
  Owned<OrtSession> session_;
};

}  // namespace

void define_onnx(py::module_& module) {
  py::class_<OnnxSession>(module, "OnnxSession")
      .def(py::init<const std::optional<std::string>&, std::string_view, bool>())
      .def("run", &OnnxSession::run);
}
