#include "backend/onnx/runtime.h"

#include <dlfcn.h>

#include <cstdlib>
#include <map>
#include <mutex>
#include <new>
#include <string>
#include <string_view>

#include "backend/library.h"
#include "error.h"

namespace ouro::onnx {
namespace {

constexpr const char* kAdvice =
    "install ONNX Runtime 1.18 or later, or give the path of its library as the option onnxruntime";

// setenv is not safe beside other threads. A host that has set the variable is spared the call.
void set_variable(const char* name, const char* value) {
  const char* now = std::getenv(name);
  if (now != nullptr && now == std::string_view(value)) return;
  if (setenv(name, value, 1) != 0) throw std::bad_alloc();
}

void confirm_off(const char* name, const char* effect) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0' || value == std::string_view("0")) return;
  throw Error(OURO_ERROR_PRECISION,
              std::string(name) + " is set, which " + effect + "; unset it or set it to 0");
}

void prepare_environment(Provider provider) {
  set_variable("ORT_DISABLE_TELEMETRY", "1");
  confirm_off("ORT_LOAD_CONFIG_FROM_MODEL", "would turn graph rewrites back on");
  if (provider == Provider::kCpu) return;
  confirm_off("NVIDIA_TF32_OVERRIDE", "may turn TF32 on");
  confirm_off("CUBLAS_EMULATE_SINGLE_PRECISION", "lets cuBLAS imitate float32 with bfloat16");
  // Unlike the CUDA provider, this one has no option for it.
  if (provider == Provider::kTensorRt) set_variable("NVIDIA_TF32_OVERRIDE", "0");
}

Library find_library(const char* path) {
  if (path != nullptr) return {path, kAdvice};
#ifdef __APPLE__
  return {"libonnxruntime.dylib", kAdvice};
#else
  try {
    return {"libonnxruntime.so.1", kAdvice};
  } catch (const Error&) {
    return {"libonnxruntime.so", kAdvice};
  }
#endif
}

// A GPU provider reaches ONNX Runtime through one pointer, in a small library that the whole
// process shares. Each copy of ONNX Runtime sets it once, to an object of its own, and a provider
// reads it once, as it loads. With another copy's pointer it would work on that copy's objects.
void confirm_own_bridge(const Api* api) {
  void* bridge = dlopen("libonnxruntime_providers_shared.so", RTLD_NOW | RTLD_NOLOAD);
  if (bridge == nullptr) return;
  const auto get_host = reinterpret_cast<void* (*)()>(dlsym(bridge, "Provider_GetHost"));
  const void* host = get_host != nullptr ? get_host() : nullptr;
  dlclose(bridge);
  if (host == nullptr) return;
  Dl_info ours{}, owner{};
  if (dladdr(host, &owner) != 0 && dladdr(api, &ours) != 0 && owner.dli_fbase == ours.dli_fbase) {
    return;
  }
  throw Error(OURO_ERROR_BACKEND,
              "another copy of ONNX Runtime serves this process's GPU providers. Use a process "
              "without it (in Python, with no `import onnxruntime`), or the back end cuda. It is " +
                  std::string(owner.dli_fname != nullptr ? owner.dli_fname : "unnamed"));
}

}  // namespace

void Runtime::check(Status status, const char* doing) const {
  if (status == nullptr) return;
  const Owned<OrtStatus> owned(status, api->ReleaseStatus);
  std::string message = std::string("cannot ") + doing + ": " + api->GetErrorMessage(status);
  while (message.back() == '\n') message.pop_back();
  throw Error(OURO_ERROR_BACKEND, message);
}

Runtime open_runtime(const char* path, Provider provider) {
  // Releasing the last environment would unload the GPU providers, so each library keeps its own.
  static std::mutex mutex;
  static auto& environments = *new std::map<const Api*, const OrtEnv*>;
  const std::lock_guard lock(mutex);

  prepare_environment(provider);
  const ApiBase* (*get_base)() = nullptr;
  find_library(path).find("OrtGetApiBase", get_base);
  Runtime runtime{get_base()->GetApi(kApiVersion), nullptr};
  if (runtime.api == nullptr) {
    const std::string version = get_base()->GetVersionString();
    throw Error(OURO_ERROR_BACKEND, "ONNX Runtime " + version + " is too old; " + kAdvice);
  }
  if (provider != Provider::kCpu) confirm_own_bridge(runtime.api);
  const OrtEnv*& environment = environments[runtime.api];
  if (environment == nullptr) {
    OrtEnv* made = nullptr;
    runtime.check(runtime.api->CreateEnv(kLogErrors, "ouroboros", &made), "start ONNX Runtime");
    runtime.check(runtime.api->DisableTelemetryEvents(made), "turn off telemetry");
    environment = made;
  }
  runtime.environment = environment;
  return runtime;
}

}  // namespace ouro::onnx
