#include "bundle/sodium.h"

#include <dlfcn.h>

#include <initializer_list>
#include <string>

#include "error.h"

namespace ouro::sodium {
namespace {

// It is never closed. The build gives the names that it may have.
void* open_library() {
  for (const char* name : std::initializer_list<const char*>{OURO_SODIUM_NAMES}) {
    void* library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    void* init = library != nullptr ? dlsym(library, "sodium_init") : nullptr;
    if (init != nullptr && reinterpret_cast<Init*>(init)() >= 0) return library;
  }
  throw Error(OURO_ERROR_UNSUPPORTED,
              "signatures need libsodium, and this runtime cannot open it: install it (on Debian, "
              "libsodium23)");
}

}  // namespace

void* address_of(const char* name) {
  static void* const library = open_library();
  if (void* address = dlsym(library, name)) return address;
  throw Error(OURO_ERROR_UNSUPPORTED, std::string("this libsodium is too old: it lacks ") + name);
}

}  // namespace ouro::sodium
