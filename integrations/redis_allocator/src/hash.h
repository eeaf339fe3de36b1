#pragma once

#include <cstddef>
#include <cstdint>

namespace ouro::allocator {

// A place in a table of 2^bits.
inline std::size_t place_of(std::uint64_t key, unsigned bits) {
  return (key * 0x9E3779B97F4A7C15) >> (64 - bits);
}

}  // namespace ouro::allocator
