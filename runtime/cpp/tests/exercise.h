// Loads a bundle of each kind and uses it. A rejection throws ouroboros::Error, and an accepted
// bundle that breaks its promise throws std::logic_error.
#ifndef OURO_TESTS_EXERCISE_H
#define OURO_TESTS_EXERCISE_H

#include <algorithm>
#include <cmath>
#include <cstring>
#include <fstream>
#include <iterator>
#include <stdexcept>
#include <string>
#include <vector>

#include "ouroboros.h"
#include "ouroboros_filter.hpp"
#include "ouroboros_index.hpp"

// No spare capacity, so that a read past the end is one that AddressSanitizer sees.
template <class Element>
std::vector<Element> contents(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::invalid_argument("cannot read " + path);
  const std::string bytes(std::istreambuf_iterator<char>(file), {});
  std::vector<Element> values(bytes.size() / sizeof(Element));
  if (!values.empty()) std::memcpy(values.data(), bytes.data(), values.size() * sizeof(Element));
  return values;
}

// Zeros, clamped into the domain. An accepted proof excludes overflow, so the answer is finite.
// Only an assumption may refuse the row.
inline void try_model(std::string_view bytes, ouro_options options) {
  options.clamp = 1;
  const auto model = ouroboros::Model::load_memory(bytes, options);
  const std::vector<double> inputs(ouro_input_count(model.get()));
  std::vector<float> outputs(ouro_output_count(model.get()));
  const ouro_status status =
      ouro_infer_double(model.get(), inputs.data(), 1, outputs.data(), nullptr);
  const std::string specs =
      ouro_spec_text(model.get()) + std::string(options.require ? options.require : "");
  if (status == OURO_ERROR_DOMAIN && specs.find("\"assume\"") != std::string::npos) return;
  if (status != OURO_OK ||
      !std::all_of(outputs.begin(), outputs.end(), [](float y) { return std::isfinite(y); })) {
    throw std::logic_error("an accepted model gave no finite answer");
  }
}

inline void try_index(std::string_view bytes, const std::vector<std::uint64_t>& keys,
                      const ouro_options& options) {
  const auto index = ouroboros::Index::load_memory(bytes, keys.data(), keys.size(), options);
  std::vector<std::uint64_t> queries{0, UINT64_MAX};
  for (const std::uint64_t key : keys) queries.insert(queries.end(), {key - 1, key, key + 1});
  std::vector<std::size_t> batched(queries.size());
  index.lower_bounds(queries.data(), queries.size(), batched.data());
  for (std::size_t k = 0; k < queries.size(); ++k) {
    const auto below = std::lower_bound(keys.begin(), keys.end(), queries[k]) - keys.begin();
    if (batched[k] != static_cast<std::size_t>(below) ||
        index.lower_bound(queries[k]) != batched[k])
      throw std::logic_error("an accepted index gave a wrong answer");
  }
}

// For rows of two columns.
inline void try_filter(std::string_view bytes, const std::vector<double>& numbers,
                       const ouro_options& options) {
  const ouro_filter_keys keys{numbers.size() / 2, 2, numbers.data(), nullptr, nullptr, nullptr};
  const auto filter = ouroboros::Filter::load_memory(bytes, &keys, options);
  for (std::size_t k = 0; k < keys.count; ++k) {
    if (!filter.contains_row(&numbers[2 * k]))
      throw std::logic_error("an accepted filter missed a key");
  }
}

#endif  // OURO_TESTS_EXERCISE_H
