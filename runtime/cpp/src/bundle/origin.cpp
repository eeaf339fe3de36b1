#include "bundle/origin.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <vector>

#include "bundle/sodium.h"
#include "error.h"

namespace ouro {
namespace {

using Key = std::array<sodium::Byte, sodium::kKeyBytes>;

// In base64, the 12 bytes of DER with which every Ed25519 public key starts (RFC 8410).
constexpr std::string_view kKeyStart = "MCowBQYDK2VwAyEA";

std::vector<std::string> words_of(std::string_view text) {
  constexpr std::string_view kGaps = " \t\r\n,";
  std::vector<std::string> words;
  for (std::size_t at = 0; (at = text.find_first_not_of(kGaps, at)) != std::string_view::npos;) {
    at += words.emplace_back(text.substr(at, text.find_first_of(kGaps, at) - at)).size();
  }
  return words;
}

// The message never shows the text, which may be a secret key that was given by mistake.
std::vector<Key> keys_in(std::string text) {
  for (const std::string_view mark :
       {"\xEF\xBB\xBF", "-----BEGIN PUBLIC KEY-----", "-----END PUBLIC KEY-----"}) {
    for (std::size_t at = 0; (at = text.find(mark, at)) != std::string::npos;) {
      text.replace(at, mark.size(), mark.size(), ' ');
    }
  }
  auto* const decode = sodium::function<sodium::FromBase64>("sodium_base642bin");
  const std::vector<std::string> words = words_of(text);
  std::vector<Key> keys;
  for (const std::string& word : words) {
    Key key{};
    std::size_t size = 0;
    if (word.compare(0, kKeyStart.size(), kKeyStart) == 0 &&
        decode(key.data(), key.size(), &word[kKeyStart.size()], word.size() - kKeyStart.size(),
               nullptr, &size, nullptr, sodium::kStandardBase64) == 0 &&
        size == key.size()) {
      keys.push_back(key);
    }
  }
  if (keys.empty() || keys.size() != words.size()) {
    throw Error(OURO_ERROR_ARGUMENT,
                "a signer must be the text of an Ed25519 public key, as in the .pub file that "
                "`ouroboros keygen` writes");
  }
  return keys;
}

void confirm_signed(const Container& container, const std::vector<Key>& signers) {
  auto* const decode = sodium::function<sodium::FromHex>("sodium_hex2bin");
  auto* const verify = sodium::function<sodium::Verify>("crypto_sign_ed25519_verify_detached");
  const std::string message = signed_message(container.digest());
  const std::string_view all = container.signatures();
  const char* fault = all.empty() ? "the bundle is not signed"
                                  : "the bundle is not signed by any of the given keys";
  for (std::size_t at = 0; at < all.size(); at += kSignatureDigits) {
    std::array<sodium::Byte, sodium::kKeyBytes + sodium::kSignatureBytes> own{};
    if (decode(own.data(), own.size(), &all[at], kSignatureDigits, nullptr, nullptr, nullptr) !=
        0) {
      break;
    }
    for (const Key& key : signers) {
      if (!std::equal(key.begin(), key.end(), own.begin())) continue;
      if (verify(&own[key.size()], reinterpret_cast<const sodium::Byte*>(message.data()),
                 message.size(), key.data()) == 0) {
        return;
      }
      fault = "the bundle's signature is not valid: it was changed after it was signed";
    }
  }
  throw Error(OURO_ERROR_SIGNATURE, fault);
}

void confirm_pinned(const std::string& digest, std::string text) {
  for (char& c : text) c = 'A' <= c && c <= 'F' ? static_cast<char>(c - 'A' + 'a') : c;
  const std::vector<std::string> pins = words_of(text);
  const auto is_digest = [](const std::string& pin) {
    return pin.size() == kDigestDigits &&
           pin.find_first_not_of("0123456789abcdef") == std::string::npos;
  };
  if (pins.empty() || !std::all_of(pins.begin(), pins.end(), is_digest)) {
    throw Error(OURO_ERROR_ARGUMENT,
                "a digest must be 64 hexadecimal digits, as `ouroboros inspect` prints it");
  }
  if (std::find(pins.begin(), pins.end(), digest) == pins.end()) {
    throw Error(OURO_ERROR_DIGEST, "the bundle's digest is " + digest + ", and not the pinned one");
  }
}

}  // namespace

// The container has confirmed that its digest is that of its content.
void confirm_origin(const Container& container, const ouro_options& options) {
  if (options.signers != nullptr) confirm_signed(container, keys_in(options.signers));
  if (options.digest != nullptr) confirm_pinned(container.digest(), options.digest);
}

}  // namespace ouro
