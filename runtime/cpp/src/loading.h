// What the C calls that load have in common: they check arguments, and let no exception out.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <exception>
#include <new>

#include "error.h"
#include "ouroboros.h"

namespace ouro {

// A caller built against an earlier header passes fewer fields. One built against a later header
// may pass more, as long as it leaves them at zero.
inline ouro_options complete(const ouro_options* given) {
  ouro_options options = OURO_OPTIONS_INIT;
  if (given == nullptr) return options;
  if (given->size < offsetof(ouro_options, unknown_as_missing) || given->size > 4096) {
    throw Error(OURO_ERROR_ARGUMENT, "options must start from OURO_OPTIONS_INIT");
  }
  const char* bytes = reinterpret_cast<const char*>(given);
  const std::size_t known = std::min(given->size, sizeof options);
  if (std::any_of(bytes + known, bytes + given->size, [](char c) { return c != 0; })) {
    throw Error(OURO_ERROR_ARGUMENT, "an option is set that this runtime does not know");
  }
  std::memcpy(&options, given, known);
  options.size = sizeof options;
  return options;
}

template <class Function>
ouro_status reported(ouro_error* error, Function function) noexcept {
  try {
    function();
    return report(OURO_OK, "", error);
  } catch (const Error& fault) {
    return report(fault.status(), fault.what(), error);
  } catch (const std::bad_alloc&) {
    return report(OURO_ERROR_MEMORY, "out of memory", error);
  } catch (const std::exception& fault) {
    return report(OURO_ERROR_FORMAT, fault.what(), error);
  }
}

template <class Handle, class Load>
ouro_status guarded(const void* source, const ouro_options* options, Handle** handle,
                    ouro_error* error, Load load) noexcept {
  if (handle != nullptr) *handle = nullptr;
  if (source == nullptr || handle == nullptr) {
    return report(OURO_ERROR_ARGUMENT, "the source, or the place for the result, is null", error);
  }
  // NOLINTNEXTLINE(bugprone-unhandled-exception-at-new): `reported` handles it.
  return reported(error, [&] { *handle = new Handle(load(complete(options))); });
}

}  // namespace ouro
