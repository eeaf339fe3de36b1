#include "backend/backend.h"

#include <string>
#include <string_view>

#include "backend/cuda/backend.h"
#include "backend/onnx/backend.h"
#include "error.h"

namespace ouro {
namespace {

using Open = std::unique_ptr<const Backend>(const char* name, const Checked&, const ouro_options&);

struct Choice {
  const char* name;
  BackendKind kind;
  Open* open;
};

template <onnx::Provider Which>
std::unique_ptr<const Backend> open_onnx(const char* name, const Checked& checked,
                                         const ouro_options& options) {
  return onnx::open(name, Which, checked, options);
}

constexpr Choice kChoices[] = {
    {"native", BackendKind::kNative, nullptr},
    {"cuda", BackendKind::kSameOrder, cuda::open},
    {"onnxruntime-cpu", BackendKind::kAnyOrder, open_onnx<onnx::Provider::kCpu>},
    {"onnxruntime-cuda", BackendKind::kAnyOrder, open_onnx<onnx::Provider::kCuda>},
    {"onnxruntime-tensorrt", BackendKind::kAnyOrder, open_onnx<onnx::Provider::kTensorRt>},
};

const Choice& choose(const ouro_options& options) {
  const std::string_view wanted = options.backend != nullptr ? options.backend : "native";
  for (const Choice& choice : kChoices) {
    if (wanted == choice.name) return choice;
  }
  std::string message =
      "there is no back end named \"" + std::string(wanted) + "\"; choose one of:";
  for (const Choice& choice : kChoices) message.append(" ").append(choice.name);
  throw Error(OURO_ERROR_ARGUMENT, message);
}

}  // namespace

BackendKind backend_kind(const ouro_options& options) { return choose(options).kind; }

std::unique_ptr<const Backend> open_backend(const Checked& checked, const ouro_options& options) {
  const Choice& choice = choose(options);
  if (choice.open == nullptr) return nullptr;
  try {
    if (choice.kind == BackendKind::kSameOrder && !checked.network.is_chain()) {
      throw Error(OURO_ERROR_UNSUPPORTED, "it runs only a chain of dense layers: use 'native'");
    }
    return choice.open(choice.name, checked, options);
  } catch (const Error& fault) {
    throw Error(fault.status(), "back end " + std::string(choice.name) + ": " + fault.what());
  }
}

}  // namespace ouro
