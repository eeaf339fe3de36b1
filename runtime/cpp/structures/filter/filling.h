// Makes the hashed part of a filter. Nothing here is trusted: the loader confirms keys and rate.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "hashed.h"

namespace ouro::filter {

// The cells that a fuse filter of so many keys is planned to have.
std::uint64_t fuse_cells(std::size_t keys);

// The smallest that has `hashes`, which may repeat, at no more than `rate`, from 2^-32 to 1.
Stored fixed_set(std::vector<Hash> hashes, double rate);

// With a `capacity` or with no keys, it takes further keys in place, and reaches `rate` at about so
// many in all. Otherwise it is a fixed set.
Stored plain_set(std::vector<Hash> hashes, double rate, std::uint64_t capacity);

}  // namespace ouro::filter
