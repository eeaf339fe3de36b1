// Our declarations of libsodium's functions, against its own header.
#include "backend/same_abi.h"
#include "bundle/sodium.h"

#if __has_include(<sodium.h>)
#include <sodium.h>

using namespace ouro::sodium;

#pragma GCC diagnostic ignored \
    "-Wignored-attributes"  // Such as `nonnull`, which is not in the ABI.

static_assert(std::is_convertible_v<decltype(&sodium_init), Init*>);
static_assert(std::is_convertible_v<decltype(&sodium_base642bin), FromBase64*>);
static_assert(std::is_convertible_v<decltype(&sodium_hex2bin), FromHex*>);
static_assert(std::is_convertible_v<decltype(&crypto_sign_ed25519_verify_detached), Verify*>);
static_assert(std::is_convertible_v<decltype(&crypto_sign_ed25519_seed_keypair), KeyPair*>);
static_assert(std::is_convertible_v<decltype(&crypto_sign_ed25519_detached), Sign*>);
static_assert(kKeyBytes == crypto_sign_ed25519_PUBLICKEYBYTES);
static_assert(kKeyBytes == crypto_sign_ed25519_SEEDBYTES);
static_assert(kSecretBytes == crypto_sign_ed25519_SECRETKEYBYTES);
static_assert(kSignatureBytes == crypto_sign_ed25519_BYTES);
static_assert(kStandardBase64 == sodium_base64_VARIANT_ORIGINAL);

int main() { return 0; }
#else
int main() { return kSkipped; }
#endif
