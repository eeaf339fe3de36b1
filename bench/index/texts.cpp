// Times lower_bound among byte strings. It prints a line of JSON with the index's bytes and wrong
// answers, and then that of timing.h.
//
//   texts SORTED_LINES
#include <algorithm>
#include <cstdio>
#include <exception>
#include <fstream>
#include <random>
#include <string>
#include <vector>

#include "common/timing.h"
#include "ouroboros_index.hpp"

namespace {

constexpr std::size_t kQueries = 1 << 16;

std::string_view text_of(const ouro_bytes& key) {
  return {static_cast<const char*>(key.data), key.size};
}

void run(const char* path) {
  std::ifstream file(path, std::ios::binary);
  const std::string all(std::istreambuf_iterator<char>(file), {});
  std::vector<ouro_bytes> keys;
  for (std::size_t at = 0, end = 0; (end = all.find('\n', at)) != std::string::npos; at = end + 1) {
    keys.push_back({&all[at], end - at});
  }
  const auto index = ouroboros::IndexOf<ouro_bytes>::build(keys.data(), keys.size());
  const auto ours = [&](std::string_view key) {
    return index.lower_bound({key.data(), key.size()});
  };
  const auto by_std = [&](std::string_view key) {
    const auto is_below = [](const ouro_bytes& own, std::string_view query) {
      return text_of(own) < query;
    };
    return static_cast<std::size_t>(std::lower_bound(keys.begin(), keys.end(), key, is_below) -
                                    keys.begin());
  };
  std::size_t wrong = 0;
  for (const ouro_bytes& key : keys) {
    const std::string own(text_of(key));
    for (const std::string& probe : {own, own + '\0', own.substr(0, own.size() / 2) + '~'})
      wrong += ours(probe) != by_std(probe);
  }
  std::printf("{\"bytes\": %zu, \"wrong\": %zu}\n", ouro_index_bytes(index.get()), wrong);

  std::mt19937_64 random(0);  // NOLINT(cert-msc32-c,cert-msc51-cpp): runs must repeat.
  std::vector<std::string> queries;
  for (std::size_t k = 0; k < kQueries; ++k)
    queries.emplace_back(text_of(keys[random() % keys.size()]));
  std::vector<timing::Measure> measures{
      timing::chained("ours", kQueries, [&](std::size_t k) { return ours(queries[k]); }),
      timing::chained("std::lower_bound", kQueries,
                      [&](std::size_t k) { return by_std(queries[k]); })};
  timing::take_turns(measures, 1);
  timing::print_json(measures);
}

}  // namespace

int main(int count, char** words) try {
  if (count != 2) return 2;
  run(words[1]);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
