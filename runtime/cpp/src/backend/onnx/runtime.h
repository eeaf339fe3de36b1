// ONNX Runtime's library, loaded and started.
#pragma once

#include <memory>

#include "backend/onnx/abi.h"

namespace ouro::onnx {

enum class Provider { kCpu, kCuda, kTensorRt };

template <class Object>
using Owned = std::unique_ptr<Object, Release<Object>>;

// A copy is as good as the original: the library and its environment last as long as the process.
struct Runtime {
  const Api* api;
  const OrtEnv* environment;

  // Throws OURO_ERROR_BACKEND, with what we were `doing` and the library's own words.
  void check(Status status, const char* doing) const;

  // Calls a function that returns a new object through its last parameter.
  template <class Object, class Create, class... Arguments>
  Owned<Object> create(const char* doing, Release<Object> release, Create function,
                       Arguments... arguments) const {
    Object* object = nullptr;
    check(function(arguments..., &object), doing);
    return {object, release};
  }
};

// A null `path` asks for the system's library. It first sets the environment variables that
// `provider` needs, and throws if one is set against it, or if another copy of the library would
// serve that provider.
Runtime open_runtime(const char* path, Provider provider);

}  // namespace ouro::onnx
