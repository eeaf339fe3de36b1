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
constexpr std::size_t kDigestSize = 64;

[[noreturn]] void malformed(const std::string& reason) { throw Error(OURO_ERROR_FORMAT, reason); }

// The digest is that of the whole file, with '0' in place of each of its own digits.
void confirm_digest(std::string_view file, std::size_t at, const std::string& stated) {
  if (stated.size() != kDigestSize || file.substr(at, kDigestSize) != stated) {
    malformed("'sha256' is not 64 hexadecimal digits");
  }
  Sha256 hash;
  hash.add(file.substr(0, at));
  hash.add(std::string(kDigestSize, '0'));
  hash.add(file.substr(at + kDigestSize));
  if (hash.finish() != stated) {
    throw Error(OURO_ERROR_DIGEST, "the file is damaged: its content does not match its SHA-256");
  }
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

  const std::size_t digest_at = kLengthBytes + read_header(header);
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
  confirm_digest(file, digest_at, take_text("sha256"));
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
