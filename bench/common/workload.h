// What the native benchmarks start from: a loaded model, and rows for it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <fstream>
#include <iterator>
#include <stdexcept>
#include <string>
#include <vector>

#include "ouroboros.hpp"

namespace workload {

inline ouroboros::Model load(const char* path, const char* kernel, std::uint32_t threads = 1) {
  ouro_options options = OURO_OPTIONS_INIT;
  options.kernel = kernel;
  options.threads = threads;
  return ouroboros::Model::load(path, options);
}

inline void require(ouro_status status) {
  if (status != OURO_OK) throw std::runtime_error(ouro_status_message(status));
}

// The first `rows` rows of a file of raw numbers, in this machine's byte order.
template <class Number>
std::vector<Number> read_rows(const char* path, std::size_t rows, std::size_t inputs) {
  std::ifstream file(path, std::ios::binary);
  const std::string bytes(std::istreambuf_iterator<char>(file), {});
  std::vector<Number> numbers(rows * inputs);
  if (bytes.size() < numbers.size() * sizeof(Number)) {
    throw std::runtime_error(std::string(path) + " does not hold " + std::to_string(rows) +
                             " rows of " + std::to_string(inputs) + " numbers");
  }
  std::memcpy(numbers.data(), bytes.data(), numbers.size() * sizeof(Number));
  return numbers;
}

}  // namespace workload
