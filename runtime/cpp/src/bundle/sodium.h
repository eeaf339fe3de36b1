// libsodium, which is opened at its first use, so that nothing needs it to build or to start.
#pragma once

#include <cstddef>

namespace ouro::sodium {

constexpr std::size_t kKeyBytes = 32, kSecretBytes = 64, kSignatureBytes = 64;
constexpr int kStandardBase64 = 1;

using Byte = unsigned char;
using Size = unsigned long long;  // NOLINT(google-runtime-int): as libsodium declares it.

// The types of its functions. tests/sodium_abi_test.cpp compares them with its header.
using Init = int();
using FromBase64 = int(Byte*, std::size_t, const char*, std::size_t, const char*, std::size_t*,
                       const char**, int);
using FromHex = int(Byte*, std::size_t, const char*, std::size_t, const char*, std::size_t*,
                    const char**);
using Verify = int(const Byte*, const Byte*, Size, const Byte*);
using KeyPair = int(Byte*, Byte*, const Byte*);
using Sign = int(Byte*, Size*, const Byte*, Size, const Byte*);

// Throws OURO_ERROR_UNSUPPORTED if the library is not there.
void* address_of(const char* name);

template <class Function>
Function* function(const char* name) {
  return reinterpret_cast<Function*>(address_of(name));
}

}  // namespace ouro::sodium
