#include "common/writing.h"

#include <cstring>
#include <utility>

#include "common/loading.h"

namespace ouro::structure {

std::string json_string(const std::string& utf8) {
  std::string text = "\"";
  const auto escape = [&](std::uint32_t unit) {
    text += "\\u";
    for (int shift = 12; shift >= 0; shift -= 4) text += "0123456789abcdef"[unit >> shift & 15];
  };
  for (std::size_t at = 0; at < utf8.size();) {
    std::uint32_t code = static_cast<unsigned char>(utf8[at++]);
    int more = (code >= 0xC0) + (code >= 0xE0) + (code >= 0xF0);
    if (more > 0) code &= 0x3FU >> more;
    for (; more > 0; --more) code = code << 6 | (static_cast<unsigned char>(utf8.at(at++)) & 0x3FU);
    if (code >= 0x10000) {
      escape(0xD800 + ((code - 0x10000) >> 10));
      escape(0xDC00 + (code & 0x3FF));
    } else if (code < ' ' || code > '~') {
      escape(code);
    } else {
      if (code == '"' || code == '\\') text += '\\';
      text += static_cast<char>(code);
    }
  }
  return text + "\"";
}

void Writer::add_tensor(const std::string& name, const std::string& type, std::size_t count,
                        std::string_view bytes) {
  tensors_ += "," + json_string(name) + R"(:{"dtype":")" + type + R"(","shape":[)" +
              std::to_string(count) + R"(],"data_offsets":[)" + std::to_string(data_.size());
  data_ += bytes;
  tensors_ += "," + std::to_string(data_.size()) + "]}";
}

std::string Writer::finish() const {
  const std::string head = R"({"__metadata__":{"sha256":")";
  std::string header = head + std::string(OURO_DIGEST_DIGITS, '0') +
                       R"(","format":"ouroboros","version":"2")" + texts_ + "}" + tensors_ + "}";
  header.resize((header.size() + 7) / 8 * 8, ' ');
  const std::uint64_t length = header.size();
  std::string file =
      std::string(reinterpret_cast<const char*>(&length), sizeof length) + header + data_;
  ouroboros::detail::call(ouro_parts_digest, file.data(), file.size(),
                          &file[sizeof length + head.size()]);
  return file;
}

void hand_over(const std::string& file, void* buffer, std::size_t& size) {
  const std::size_t room = std::exchange(size, file.size());
  if (buffer == nullptr) return;
  if (room < file.size()) fail(OURO_ERROR_LIMIT, "the buffer is too small for the bundle");
  std::memcpy(buffer, file.data(), file.size());
}

}  // namespace ouro::structure
