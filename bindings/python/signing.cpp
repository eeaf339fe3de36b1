// Making and confirming signatures, with libsodium. The runtime itself only confirms them.
#include <array>
#include <cstdint>
#include <string_view>
#include <utility>

#include "binding.h"
#include "bundle/origin.h"
#include "bundle/sodium.h"

namespace py = pybind11;

namespace {

namespace sodium = ouro::sodium;

template <std::size_t Size>
py::bytes as_bytes(const std::array<sodium::Byte, Size>& bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), Size};
}

// (public key, signature)
std::pair<py::bytes, py::bytes> sign_digest(const py::bytes& secret, const std::string& digest) {
  const auto seed = static_cast<std::string_view>(secret);
  if (seed.size() != sodium::kKeyBytes) throw py::value_error("a secret key has 32 bytes");
  auto* const expand = sodium::function<sodium::KeyPair>("crypto_sign_ed25519_seed_keypair");
  auto* const sign = sodium::function<sodium::Sign>("crypto_sign_ed25519_detached");
  std::array<sodium::Byte, sodium::kKeyBytes> key{};
  std::array<sodium::Byte, sodium::kSecretBytes> both{};
  std::array<sodium::Byte, sodium::kSignatureBytes> signature{};
  const std::string message = ouro::signed_message(digest);
  if (expand(key.data(), both.data(), reinterpret_cast<const sodium::Byte*>(seed.data())) != 0 ||
      sign(signature.data(), nullptr, reinterpret_cast<const sodium::Byte*>(message.data()),
           message.size(), both.data()) != 0) {
    throw ouro::Error(OURO_ERROR_UNSUPPORTED, "libsodium could not sign");
  }
  return {as_bytes(key), as_bytes(signature)};
}

void confirm_origin_of(const py::bytes& file, const std::optional<std::string>& signers,
                       const std::optional<std::string>& digest) {
  ouro_options options = OURO_OPTIONS_INIT;
  options.signers = or_null(signers);
  options.digest = or_null(digest);
  ouro::confirm_origin(ouro::Container(static_cast<std::string_view>(file)), options);
}

}  // namespace

void define_signing(py::module_& module) {
  module.def("sign_digest", &sign_digest);
  module.def("confirm_origin", &confirm_origin_of);
}
