// SHA-256 (FIPS 180-4). It catches damage, and is what is signed; no proof depends on it.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace ouro {

class Sha256 {
 public:
  Sha256();
  void add(std::string_view bytes);
  std::string finish();  // 64 lower-case hexadecimal digits.

 private:
  void compress();

  std::array<std::uint32_t, 8> state_{};
  std::array<unsigned char, 64> block_{};
  std::uint64_t length_ = 0;
};

}  // namespace ouro
