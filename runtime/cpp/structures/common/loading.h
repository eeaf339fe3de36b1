// For the loaders of the index and the filter: a bundle's parts, and errors at the C boundary.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstring>
#include <memory>
#include <new>
#include <string>
#include <string_view>
#include <vector>

#include "ouroboros.hpp"
#include "ouroboros_parts.h"

namespace ouro::structure {

[[noreturn]] inline void fail(ouro_status status, const std::string& message) {
  throw ouroboros::Error(status, message.c_str());
}

// Every entry is taken out once. Each method throws ouroboros::Error.
class Parts {
 public:
  Parts(const char* path, const char* kind, const ouro_options* options)
      : parts_(ouroboros::detail::load<ouro_parts>(ouro_parts_load, path, kind, options)) {}
  Parts(const void* bytes, std::size_t size, const char* kind, const ouro_options* options)
      : parts_(ouroboros::detail::load<ouro_parts>(ouro_parts_load_memory, bytes, size, kind,
                                                   options)) {}

  std::string text(const std::string& key) {
    const auto [data, count] = take(key, nullptr);
    return {static_cast<const char*>(data), count};
  }

  template <class Element>
  std::vector<Element> vector(const std::string& name) {
    const auto [data, count] = take(name, type_name(Element{}));
    std::vector<Element> values(count);
    if (count > 0) std::memcpy(values.data(), data, count * sizeof(Element));
    return values;
  }

  template <class Element>
  Element scalar(const std::string& name) {
    const std::vector<Element> values = vector<Element>(name);
    if (values.size() != 1) fail(OURO_ERROR_FORMAT, "'" + name + "' must hold one number");
    return values[0];
  }

  std::string digest() const { return ouro_parts_own_digest(parts_.get()); }

  void finish() const { ouroboros::detail::call(ouro_parts_finish, parts_.get()); }

 private:
  struct Free {
    void operator()(ouro_parts* parts) const noexcept { ouro_parts_free(parts); }
  };

  static const char* type_name(std::uint8_t) { return "U8"; }
  static const char* type_name(std::int32_t) { return "I32"; }
  static const char* type_name(std::uint32_t) { return "U32"; }
  static const char* type_name(std::uint64_t) { return "U64"; }
  static const char* type_name(float) { return "F32"; }
  static const char* type_name(double) { return "F64"; }

  std::pair<const void*, std::size_t> take(const std::string& name, const char* type) {
    std::pair<const void*, std::size_t> found;
    ouroboros::detail::call(ouro_parts_take, parts_.get(), name.c_str(), type, &found.first,
                            &found.second);
    return found;
  }

  std::unique_ptr<ouro_parts, Free> parts_;
};

// Runs `function`, and turns what it throws into a status.
template <class Function>
ouro_status reported(ouro_error* error, Function function) noexcept {
  const auto report = [&](ouro_status status, const char* message) {
    if (error != nullptr)
      static_cast<void>(std::snprintf(error->message, sizeof error->message, "%s", message));
    return status;
  };
  try {
    function();
    return report(OURO_OK, "");
  } catch (const ouroboros::Error& fault) {
    return report(fault.status(), fault.what());
  } catch (const std::bad_alloc&) {
    return report(OURO_ERROR_MEMORY, "out of memory");
  } catch (const std::exception& fault) {
    return report(OURO_ERROR_FORMAT, fault.what());
  }
}

// `load` returns a std::unique_ptr<Handle>. On failure *handle is null.
template <class Handle, class Load>
ouro_status loaded(Handle** handle, ouro_error* error, Load load) noexcept {
  return reported(error, [&] {
    if (handle == nullptr) fail(OURO_ERROR_ARGUMENT, "the place for the result is null");
    *handle = nullptr;
    *handle = load().release();
  });
}

}  // namespace ouro::structure
