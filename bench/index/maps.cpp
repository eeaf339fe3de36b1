// One ordered map under lookups and inserts. It starts from a random half of the keys, in order,
// and each insert is of one of the others. It prints a JSON object.
//
//   maps KEYS.u64 COUNT ours|btree|alex PERCENT_OF_INSERTS
#include <malloc.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <exception>
#include <random>
#include <string>
#include <vector>

#include "common/workload.h"
#include "ouroboros_map.hpp"

#if __has_include(<absl/container/btree_map.h>)
#include <absl/container/btree_map.h>
#define OURO_WITH_BTREE
#endif
#if __has_include(<alex.h>)
#include <alex.h>
#define OURO_WITH_ALEX
#endif

namespace {

using Key = std::uint64_t;
using Keys = std::vector<Key>;

constexpr std::size_t kMostSteps = 4'000'000;

// With what is free between its blocks.
double heap_bytes() {
  const struct mallinfo2 now = mallinfo2();
  return static_cast<double>(now.arena - now.keepcost + now.hblkhd);
}

struct Workload {
  Workload(Keys keys, std::size_t percent) {
    std::mt19937_64 random(0);  // NOLINT(cert-msc32-c,cert-msc51-cpp): runs must repeat.
    keys.erase(std::unique(keys.begin(), keys.end()), keys.end());
    std::shuffle(keys.begin(), keys.end(), random);
    entries = keys.size() / 2;
    first.assign(keys.begin(), keys.begin() + static_cast<std::ptrdiff_t>(entries));
    std::sort(first.begin(), first.end());
    steps.reserve(kMostSteps);
    while (steps.size() < std::min(kMostSteps, 4 * keys.size()) && entries < keys.size()) {
      const bool inserts = random() % 100 < percent;
      steps.emplace_back(keys[inserts ? entries++ : random() % entries], inserts);
    }
  }

  // Each key is its own value.
  template <class Start, class Insert, class Find>
  void run(Start start, Insert insert, Find find) const {
    const double before = heap_bytes();
    start();
    std::size_t wrong = 0;
    const auto began = std::chrono::steady_clock::now();
    for (const auto& [key, inserts] : steps) {
      if (inserts) {
        insert(key);
      } else {
        wrong += !find(key);
      }
    }
    const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - began;
    const double bytes = (heap_bytes() - before) / static_cast<double>(entries);
    std::printf(R"({"ns": %g, "bytes": %g, "wrong": %zu})",
                time.count() / static_cast<double>(steps.size()), bytes, wrong);
  }

  Keys first;
  std::vector<std::pair<Key, bool>> steps;
  std::size_t entries;
};

void run(const Workload& work, const std::string& name) {
  const Keys& first = work.first;
  if (name == "ours") {
    ouro_map* map = nullptr;
    work.run(
        [&] {
          workload::require(
              ouro_map_create(first.data(), first.data(), first.size(), nullptr, &map, nullptr));
        },
        [&](Key key) { workload::require(ouro_map_insert(map, key, key)); },
        [&](Key key) {
          Key value = 0;
          return ouro_map_find(map, key, &value) != 0 && value == key;
        });
    ouro_map_free(map);
  }
#ifdef OURO_WITH_BTREE
  if (name == "btree") {
    absl::btree_map<Key, Key> map;
    work.run(
        [&] {
          for (const Key key : first) map.emplace_hint(map.end(), key, key);
        },
        [&](Key key) { map.insert_or_assign(key, key); },
        [&](Key key) {
          const auto found = map.find(key);
          return found != map.end() && found->second == key;
        });
  }
#endif
#ifdef OURO_WITH_ALEX
  if (name == "alex") {
    std::vector<std::pair<Key, Key>> pairs(first.size());
    std::transform(first.begin(), first.end(), pairs.begin(),
                   [](Key key) { return std::pair(key, key); });
    alex::Alex<Key, Key> map;
    work.run([&] { map.bulk_load(pairs.data(), static_cast<int>(pairs.size())); },
             [&](Key key) { map.insert(key, key); },
             [&](Key key) {
               const Key* found = map.get_payload(key);
               return found != nullptr && *found == key;
             });
  }
#endif
}

}  // namespace

int main(int count, char** words) try {
  if (count != 5) return 2;
  mallopt(M_MMAP_THRESHOLD, 128 * 1024);  // Fixed, so that what the set-up frees leaves no holes.
  run(Workload(workload::read_rows<Key>(words[1], std::stoul(words[2]), 1), std::stoul(words[4])),
      words[3]);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
