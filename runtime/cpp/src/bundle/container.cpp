#include "bundle/container.h"

#include <algorithm>
#include <utility>

#include "bundle/format1.h"
#include "bundle/json.h"
#include "bundle/sha256.h"
#include "error.h"

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "Tensors are little-endian, and are copied as they are."
#endif

namespace ouro {
namespace {

constexpr std::size_t kLengthBytes = 8;
constexpr std::uint64_t kMaxHeader = 100'000'000;  // The limit of safetensors itself.
constexpr std::size_t kMaxEntries = 8192;
constexpr std::size_t kMaxSignatures = 16;
constexpr std::string_view kOpening = R"({"__metadata__":{)";
constexpr std::string_view kBeforeSignatures = R"("signatures":")", kAfterSignatures = R"(",)";

[[noreturn]] void malformed(const std::string& reason) { throw Error(OURO_ERROR_FORMAT, reason); }

// They are the one part of a file that its digest leaves out, so they have one place and one form.
std::string_view signatures_in(std::string_view header) {
  const std::string start = std::string(kOpening) + std::string(kBeforeSignatures);
  if (header.substr(0, start.size()) != start) return {};
  header.remove_prefix(start.size());
  const std::string_view digits = header.substr(0, header.find_first_not_of("0123456789abcdef"));
  if (digits.empty() || digits.size() % kSignatureDigits != 0 ||
      digits.size() > kMaxSignatures * kSignatureDigits ||
      header.substr(digits.size(), kAfterSignatures.size()) != kAfterSignatures) {
    malformed("'signatures' is not 1 to 16 signatures of 192 hexadecimal digits");
  }
  return digits;
}

}  // namespace

Container::Container(std::string_view file) {
  if (file.size() <= kLengthBytes || file[kLengthBytes] != '{') {
    malformed("not a bundle: it does not start with a safetensors header");
  }
  std::uint64_t length = 0;
  std::memcpy(&length, file.data(), kLengthBytes);
  if (length > file.size() - kLengthBytes) malformed("the file is cut short inside its header");
  if (length > kMaxHeader) throw Error(OURO_ERROR_LIMIT, "the header is larger than 100 MB");
  const std::string_view header = file.substr(kLengthBytes, static_cast<std::size_t>(length));
  data_ = file.substr(kLengthBytes + header.size());

  const std::size_t digest_at = read_header(header);
  if (texts_.count("format") == 0 || take_text("format") != "ouroboros") {
    malformed("a safetensors file, but not an Ouroboros bundle");
  }
  translate_format_1(texts_);
  const std::string version = take_text("version");
  if (version != "2") {
    throw Error(OURO_ERROR_VERSION, "the bundle has format version " + quoted(version) +
                                        " and this runtime reads up to 2: upgrade the runtime");
  }
  confirm_tensors_fill_data();
  signatures_ = signatures_in(header);
  if (!signatures_.empty()) take_text("signatures");
  digest_ = take_text("sha256");
  confirm_digest(header, digest_at);
}

// The digest is that of the whole file before it was signed, with '0' in place of each of its own
// digits.
void Container::confirm_digest(std::string_view header, std::size_t at) const {
  if (digest_.size() != kDigestDigits || header.substr(at, kDigestDigits) != digest_) {
    malformed("'sha256' is not 64 hexadecimal digits");
  }
  std::size_t kept = 0, added = 0;
  if (!signatures_.empty()) {
    kept = kOpening.size();
    added = kBeforeSignatures.size() + signatures_.size() + kAfterSignatures.size();
  }
  const std::uint64_t length = header.size() - added;
  Sha256 hash;
  hash.add({reinterpret_cast<const char*>(&length), kLengthBytes});
  hash.add(header.substr(0, kept));
  hash.add(header.substr(kept + added, at - kept - added));
  hash.add(std::string(kDigestDigits, '0'));
  hash.add(header.substr(at + kDigestDigits));
  hash.add(data_);
  if (hash.finish() != digest_) {
    throw Error(OURO_ERROR_DIGEST, "the file is damaged: its content does not match its SHA-256");
  }
}

// Returns where the digits of the digest start.
std::size_t Container::read_header(std::string_view header) {
  Json json(header, "the header", OURO_ERROR_FORMAT);
  std::size_t digest_at = 0;
  bool has_metadata = false;
  const auto insert = [&](auto& entries, const std::string& key, auto value) {
    if (entries.size() == kMaxEntries) throw Error(OURO_ERROR_LIMIT, "more than 8192 entries");
    if (!entries.emplace(key, std::move(value)).second) json.fail(quoted(key) + " appears twice");
  };
  json.object([&](const std::string& name) {
    if (name == "__metadata__") {
      if (std::exchange(has_metadata, true)) json.fail(quoted(name) + " appears twice");
      json.object([&](const std::string& key) {
        if (key == "sha256") digest_at = json.position() + 1;
        insert(texts_, key, json.string());
      });
      return;
    }
    Tensor tensor;
    tensor.type = json.first("dtype").string();
    json.next("shape").array([&] {
      if (tensor.shape.size() == 8) json.fail("too many dimensions");
      tensor.shape.push_back(json.count());
    });
    json.next("data_offsets").expect('[');
    tensor.begin = json.count();
    json.expect(',');
    tensor.end = json.count();
    json.expect(']');
    json.expect('}');
    insert(tensors_, name, std::move(tensor));
  });
  json.end();
  return digest_at;
}

void Container::confirm_tensors_fill_data() const {
  std::vector<std::pair<std::uint64_t, std::uint64_t>> spans;
  spans.reserve(tensors_.size());
  for (const auto& entry : tensors_) spans.emplace_back(entry.second.begin, entry.second.end);
  std::sort(spans.begin(), spans.end());
  std::uint64_t filled = 0;
  for (const auto& [begin, end] : spans) {
    if (begin != filled || end < begin) malformed("the tensors overlap, or leave a gap");
    filled = end;
  }
  if (filled > data_.size()) malformed("the file is cut short inside its tensors");
  if (filled < data_.size()) malformed("the file goes on after its last tensor");
}

std::string Container::take_kind() {
  return texts_.count("kind") == 0 ? "model" : take_text("kind");
}

void Container::confirm_kind(const std::string& wanted) {
  if (const std::string kind = take_kind(); kind != wanted) {
    malformed("the bundle is of the kind " + quoted(kind) + ", and this reads the kind " +
              quoted(wanted));
  }
}

std::string Container::take_text(const std::string& key) {
  auto entry = texts_.extract(key);
  if (!entry) malformed("the metadata lacks " + quoted(key));
  return std::move(entry.mapped());
}

std::string_view Container::take_bytes(const std::string& name, const char* type,
                                       std::size_t element_size, std::vector<std::size_t>& shape) {
  const auto entry = tensors_.extract(name);
  if (!entry) malformed("the tensor " + quoted(name) + " is missing");
  const Tensor& tensor = entry.mapped();
  if (tensor.type != type || tensor.shape.size() != shape.size()) {
    malformed("the tensor " + quoted(name) + " must be " + type + " with " +
              std::to_string(shape.size()) + " dimension(s)");
  }
  std::uint64_t size = element_size;
  for (std::size_t k = 0; k < shape.size(); ++k) {
    if (tensor.shape[k] > data_.size() / std::max<std::uint64_t>(size, 1)) {
      malformed("the shape of " + quoted(name) + " is larger than the file");
    }
    size *= tensor.shape[k];
    shape[k] = static_cast<std::size_t>(tensor.shape[k]);
  }
  if (size != tensor.end - tensor.begin) malformed(quoted(name) + " does not fit its shape");
  return data_.substr(static_cast<std::size_t>(tensor.begin), static_cast<std::size_t>(size));
}

void Container::finish() const {
  if (!texts_.empty()) malformed("unknown metadata " + quoted(texts_.begin()->first));
  if (!tensors_.empty()) malformed("unknown tensor " + quoted(tensors_.begin()->first));
}

}  // namespace ouro
