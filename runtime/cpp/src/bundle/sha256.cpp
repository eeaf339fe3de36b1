#include "bundle/sha256.h"

#include <algorithm>
#include <cstddef>
#include <cstring>

namespace ouro {
namespace {

// The fractional parts of the square roots, and of the cube roots, of the first primes.
constexpr std::array<std::uint32_t, 8> kStart = {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a,
                                                 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19};
constexpr std::array<std::uint32_t, 64> kRound = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2};

constexpr std::uint32_t rotate(std::uint32_t word, int by) {
  return (word >> by) | (word << (32 - by));
}

}  // namespace

Sha256::Sha256() : state_(kStart) {}

void Sha256::compress() {
  std::array<std::uint32_t, 16> words{};  // The last 16 of the schedule.
  for (std::size_t t = 0; t < 16; ++t) {
    for (std::size_t k = 0; k < 4; ++k)
      words[t] |= std::uint32_t{block_[4 * t + k]} << (24 - 8 * k);
  }
  std::array<std::uint32_t, 8> v = state_;
#pragma GCC unroll 16
  for (std::size_t t = 0; t < 64; ++t) {
    std::uint32_t& word = words[t % 16];
    if (t >= 16) {
      const std::uint32_t far = words[(t - 15) % 16], near = words[(t - 2) % 16];
      word += (rotate(far, 7) ^ rotate(far, 18) ^ (far >> 3)) + words[(t - 7) % 16] +
              (rotate(near, 17) ^ rotate(near, 19) ^ (near >> 10));
    }
    const std::uint32_t choice = (v[4] & v[5]) ^ (~v[4] & v[6]);
    const std::uint32_t majority = (v[0] & v[1]) ^ (v[0] & v[2]) ^ (v[1] & v[2]);
    const std::uint32_t first =
        v[7] + (rotate(v[4], 6) ^ rotate(v[4], 11) ^ rotate(v[4], 25)) + choice + kRound[t] + word;
    const std::uint32_t second = (rotate(v[0], 2) ^ rotate(v[0], 13) ^ rotate(v[0], 22)) + majority;
    v = {first + second, v[0], v[1], v[2], v[3] + first, v[4], v[5], v[6]};
  }
  for (std::size_t k = 0; k < 8; ++k) state_[k] += v[k];
}

void Sha256::add(std::string_view bytes) {
  while (!bytes.empty()) {
    const auto used = static_cast<std::size_t>(length_ % 64);
    const std::size_t size = std::min(bytes.size(), 64 - used);
    std::memcpy(block_.data() + used, bytes.data(), size);
    bytes.remove_prefix(size);
    length_ += size;
    if (length_ % 64 == 0) compress();
  }
}

std::string Sha256::finish() {
  std::string padding(1, '\x80');
  while ((length_ + padding.size()) % 64 != 56) padding += '\0';
  for (int shift = 56; shift >= 0; shift -= 8) padding += static_cast<char>((length_ * 8) >> shift);
  add(padding);
  std::string digest;
  for (const std::uint32_t word : state_) {
    for (int shift = 28; shift >= 0; shift -= 4) digest += "0123456789abcdef"[(word >> shift) & 15];
  }
  return digest;
}

}  // namespace ouro
