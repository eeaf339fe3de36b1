// The safetensors container: text metadata and typed tensors, under one digest.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace ouro {

constexpr std::size_t kDigestDigits = 64;
constexpr std::size_t kSignatureDigits = 192;  // A public key, and its signature.

// Every entry is taken out once, so that `finish` can refuse what nobody asked for.
class Container {
 public:
  // Confirms the layout, the format version and the digest. `file` must outlive the container.
  explicit Container(std::string_view file);

  // Signing leaves the digest as it is.
  const std::string& digest() const { return digest_; }
  std::string_view signatures() const { return signatures_; }  // Whole ones, and unchecked.

  // "model", unless the metadata names another kind.
  std::string take_kind();
  void confirm_kind(const std::string& wanted);

  std::string take_text(const std::string& key);

  bool has_tensor(const std::string& name) const { return tensors_.count(name) != 0; }

  // The tensor must have as many dimensions as `shape`, which receives them.
  template <class Element>
  std::vector<Element> take_tensor(const std::string& name, std::vector<std::size_t>& shape) {
    const std::string_view bytes = take_bytes(name, type_name(Element{}), sizeof(Element), shape);
    std::vector<Element> values(bytes.size() / sizeof(Element));
    if (!bytes.empty()) std::memcpy(values.data(), bytes.data(), bytes.size());
    return values;
  }

  template <class Element>
  std::vector<Element> take_vector(const std::string& name) {
    std::vector<std::size_t> shape(1);
    return take_tensor<Element>(name, shape);
  }

  std::string_view take_bytes(const std::string& name, const char* type, std::size_t element_size,
                              std::vector<std::size_t>& shape);

  void finish() const;

 private:
  struct Tensor {
    std::string type;
    std::vector<std::uint64_t> shape;
    std::uint64_t begin = 0;
    std::uint64_t end = 0;
  };

  static const char* type_name(std::uint8_t) { return "U8"; }
  static const char* type_name(std::int32_t) { return "I32"; }
  static const char* type_name(std::uint32_t) { return "U32"; }
  static const char* type_name(std::int64_t) { return "I64"; }
  static const char* type_name(float) { return "F32"; }
  static const char* type_name(double) { return "F64"; }

  std::size_t read_header(std::string_view header);
  void confirm_tensors_fill_data() const;
  void confirm_digest(std::string_view header, std::size_t at) const;

  std::map<std::string, std::string> texts_;
  std::map<std::string, Tensor> tensors_;
  std::string_view data_, signatures_;
  std::string digest_;
};

}  // namespace ouro
