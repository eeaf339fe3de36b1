// The heap's units. A huge page has 64 blocks, and a span of blocks holds objects of one size.
#pragma once

#include <cstddef>

#include "system.h"

namespace ouro::allocator {

constexpr unsigned kLifetimes = 4, kLong = kLifetimes - 1;

constexpr unsigned kBlocks = 64;
constexpr std::size_t kBlock = kHugePage / kBlocks;
constexpr std::size_t kAlignment = 16;
constexpr std::size_t kLargestSmall = 4 * kBlock;

// The least n for which size <= 2^n, and at least 1.
constexpr unsigned bits_for(std::size_t size) {
  return 64 - static_cast<unsigned>(__builtin_clzll((size - (size != 0)) | 1));
}

// Steps of 16 bytes up to 256, and then eight to each doubling.
constexpr unsigned size_class_of(std::size_t size) {
  const std::size_t last = size - (size != 0);
  const unsigned shift = bits_for((last | 128) + 1) - 4;
  return 8 * (shift - 4) + static_cast<unsigned>(last >> shift);
}

constexpr std::size_t size_of_class(unsigned size_class) {
  if (size_class < 16) return kAlignment * (size_class + 1);
  return std::size_t{size_class % 8 + 9} << (size_class / 8 + 3);
}

constexpr unsigned kSizeClasses = size_class_of(kLargestSmall) + 1;

// The shortest span that wastes at most a sixteenth.
constexpr unsigned blocks_for(std::size_t size) {
  unsigned blocks = 1;
  while (16 * (blocks * kBlock % size) > blocks * kBlock) ++blocks;
  return blocks;
}

}  // namespace ouro::allocator
