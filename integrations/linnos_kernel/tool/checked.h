// From a bundle to the numbers that the module takes, by way of the checker.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ouroboros.h"

namespace linnos {

extern const char* const kRequiredSpecs;  // required.json

struct Checked {
  std::string digest;
  std::uint32_t threshold = 0;        // In microseconds, as its maker states; 0 if it does not.
  std::vector<std::int64_t> numbers;  // As in wire.h, and accepted by linnos_unpack.
};

std::string read_file(const std::string& path);

// Throws ouroboros::Error unless the bundle meets the options, is exactly monotone in the load
// whatever they require, and suits the module.
Checked check(const std::string& bundle, const ouro_options& options);

}  // namespace linnos
