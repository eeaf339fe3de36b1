// The code that answers a filter's queries, chosen for its kind of key, its parts and the CPU.
#pragma once

#include <cstddef>
#include <cstdint>

#include "ouroboros_filter.h"

namespace ouro::filter {

// As the C calls of the same names. The keys of `query` suit the filter.
struct Queries {
  int (*contains_row)(const ouro_filter&, const double* row) noexcept;
  int (*contains_uint64)(const ouro_filter&, std::uint64_t key) noexcept;
  int (*contains_bytes)(const ouro_filter&, const unsigned char* key, std::size_t size,
                        const double* features) noexcept;
  void (*query)(const ouro_filter&, const ouro_filter_keys&, std::uint8_t* answers) noexcept;
};

// It must be chosen again once the filter has a stage of inserted keys.
const Queries& queries_for(const ouro_filter& filter) noexcept;

}  // namespace ouro::filter
