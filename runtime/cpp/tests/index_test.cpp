// The index from C and C++, on every kernel that this CPU has.
#include <algorithm>
#include <exception>
#include <string>
#include <vector>

#include "expect.h"
#include "ouroboros_index.hpp"

namespace {

using Keys = std::vector<std::uint64_t>;

// As tests/sample_keys.py.
Keys sorted_keys() {
  Keys keys;
  for (std::uint64_t k = 0; k < 500; ++k) keys.insert(keys.end(), 3, k * k * k * k * k);
  for (std::uint64_t k = 0; k < 500; ++k) keys.push_back(UINT64_MAX - 499 + k);
  return keys;
}

ouro_status status_of(const std::string& path, const Keys& keys, const ouro_options& options) {
  ouro_index* index = nullptr;
  const ouro_status status =
      ouro_index_load(path.c_str(), keys.data(), keys.size(), &options, &index, nullptr);
  EXPECT((index != nullptr) == (status == OURO_OK));
  ouro_index_free(index);
  return status;
}

void test_answers(const ouroboros::Index& index, const Keys& keys) {
  Keys queries{1ULL << 63};
  for (const std::uint64_t key : keys) queries.insert(queries.end(), {key - 1, key, key + 1});
  std::vector<std::size_t> batched(queries.size());
  index.lower_bounds(queries.data(), queries.size(), batched.data());
  for (std::size_t k = 0; k < queries.size(); ++k) {
    const auto [first, end] = std::equal_range(keys.begin(), keys.end(), queries[k]);
    const auto below = static_cast<std::size_t>(first - keys.begin());
    const ouro_span window = index.window(queries[k]), equal = index.range(queries[k], queries[k]);
    EXPECT(index.lower_bound(queries[k]) == below && batched[k] == below);
    EXPECT(window.begin <= below && below <= window.end && window.end - window.begin <= 16);
    EXPECT(equal.begin == below && equal.end == static_cast<std::size_t>(end - keys.begin()));
  }
  index.lower_bounds(nullptr, 0, nullptr);
}

void test_refusals(const std::string& path, const Keys& keys) {
  ouroboros::Options options;
  options.require = R"({"kind":"index","epsilon":7})";
  EXPECT(status_of(path, keys, options) == OURO_ERROR_REQUIREMENT);
  options.require = R"({"kind":"index","epsilon":9})";
  EXPECT(status_of(path, keys, options) == OURO_OK);
  EXPECT(status_of(path, Keys(keys.size(), 5), options) == OURO_ERROR_PROOF);
  EXPECT(status_of(path, Keys(keys.rbegin(), keys.rend()), options) == OURO_ERROR_ARGUMENT);
  EXPECT(status_of(path + ".missing", keys, options) == OURO_ERROR_IO);

  ouro_index* unchecked = nullptr;
  EXPECT(ouro_index_load(path.c_str(), nullptr, 0, nullptr, &unchecked, nullptr) == OURO_OK);
  EXPECT(ouro_index_keys_checked(unchecked) == 0);
  EXPECT(ouro_index_lower_bound(unchecked, 1) == SIZE_MAX);
  ouro_index_free(unchecked);
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string path = std::string(argv[argc - 1]) + "/v1_index.ouro";
  const Keys keys = sorted_keys();
  for (const char* kernel : {"scalar", "avx2", "avx512"}) {
    ouroboros::Options options;
    options.kernel = kernel;
    if (kernel[0] == 'a' && status_of(path, keys, options) == OURO_ERROR_UNSUPPORTED) continue;
    test_answers(ouroboros::Index::load(path, keys.data(), keys.size(), options), keys);
  }
  test_refusals(path, keys);
  return verdict();
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return EXIT_FAILURE;
}
