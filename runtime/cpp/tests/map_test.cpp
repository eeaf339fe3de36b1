// The map against std::map, on seeded sequences, and with every allocation failing in turn.
#include <cmath>
#include <cstdlib>
#include <limits>
#include <map>
#include <new>
#include <random>
#include <vector>

#include "expect.h"
#include "ouroboros_map.hpp"

namespace {

using Key = std::uint64_t;
using Truth = std::map<Key, Key>;
using Random = std::mt19937_64;

long allocations_left = -1;  // All fail once this is 0.

[[gnu::noinline]] void* allocated(std::size_t size) noexcept {
  if (allocations_left > 0) --allocations_left;
  return allocations_left == 0 ? nullptr : std::malloc(size + (size == 0));
}

void expect_same(const ouroboros::Map<>& map, const Truth& truth, Key low, Key high) {
  auto next = truth.lower_bound(low);
  map.scan(low, high, [&](Key key, Key value) {
    EXPECT(next != truth.end() && next->first == key && next->second == value && key <= high);
    if (next != truth.end()) ++next;
  });
  EXPECT(map.size() == truth.size() && (next == truth.end() || next->first > high));
}

// Even, dense, rising, falling, over many scales, and at both ends.
Key drawn(Random& random, unsigned form, Key step) {
  const Key any = random();
  const Key all[] = {any,   any % 5000,      step,
                     ~step, any >> any % 64, any % 2 == 0 ? any % 999 : ~(any % 999)};
  return all[form];
}

// It grows, shrinks to almost nothing, and grows again. With `failing`, memory runs out at each
// point.
void run_sequence(const ouro_options& options, unsigned form, Key steps, bool failing) {
  Random random(form);
  ouroboros::Map<> map(options);
  Truth truth;
  int refused = 0;
  for (Key step = 0; step < steps; ++step) {
    Key key = drawn(random, form, step);
    const bool inserts = random() % 10 < (step * 3 / steps == 1 ? 1U : 9U);
    if (const auto near = truth.lower_bound(key); !inserts && !truth.empty()) {
      key = (near != truth.end() ? near : truth.begin())->first + (step % 16 == 0);
    }
    allocations_left =
        failing ? 1 + static_cast<long>(random() % 3 == 0 ? random() % 60 : random() % 7) : -1;
    const bool changed =
        inserts ? ouro_map_insert(map.get(), key, step) == OURO_OK : map.erase(key);
    allocations_left = -1;
    refused += inserts && !changed;
    if (inserts && changed) truth[key] = step;
    if (!inserts) EXPECT(changed == (truth.erase(key) == 1));
    for (const Key asked : {key, drawn(random, form, step / 2)}) {
      const auto found = truth.find(asked);
      EXPECT(map.find(asked) ==
             (found != truth.end() ? std::optional(found->second) : std::nullopt));
    }
    if (step % 499 == 0) expect_same(map, truth, key, drawn(random, form, step / 2));
  }
  expect_same(map, truth, 0, UINT64_MAX);
  EXPECT((refused > 0) == failing);
  while (!truth.empty()) EXPECT(map.erase(truth.extract(truth.begin()).key()));
  EXPECT(map.size() == 0 && (failing || ouro_map_bytes(map.get()) < 2000));
}

void test_a_start_from_arrays() {
  std::vector<Key> keys;
  for (Key k = 0; k < 1000; ++k) keys.push_back(k * k);
  ouro_map* map = nullptr;
  for (long left = 1; map == nullptr; ++left) {
    allocations_left = left;
    const ouro_status status =
        ouro_map_create(keys.data(), keys.data(), keys.size(), nullptr, &map, nullptr);
    allocations_left = -1;
    EXPECT(status == (map != nullptr ? OURO_OK : OURO_ERROR_MEMORY));
  }
  Key values[3];
  EXPECT(ouro_map_scan(map, 2, 99, nullptr, values, 3) == 3 && values[0] == 4 && values[2] == 16);
  EXPECT(ouro_map_scan(map, 0, 9, nullptr, nullptr, SIZE_MAX) == 4 &&
         ouro_map_find(map, 998001, nullptr));
  ouro_map_free(map);
  keys[7] = keys[6];
  EXPECT(ouro_map_create(keys.data(), keys.data(), keys.size(), nullptr, &map, nullptr) ==
         OURO_ERROR_ARGUMENT);
}

template <class Number>
void expect_order(const std::vector<Number>& sorted) {
  ouroboros::Map<Number> map;
  for (std::size_t k = sorted.size(); k-- > 0;) map.insert(sorted[k], k);
  std::vector<Number> found;
  map.scan(sorted.front(), sorted.back(), [&](Number key, Key) { found.push_back(key); });
  EXPECT(found == sorted && map.find(-Number{0}) == map.find(0) && map.find(0).has_value());
}

}  // namespace

// NOLINTBEGIN(misc-new-delete-overloads,readability-inconsistent-declaration-parameter-name)
[[gnu::noinline]] void* operator new(std::size_t size) {
  if (void* memory = allocated(size)) return memory;
  throw std::bad_alloc();
}
void* operator new[](std::size_t size) { return operator new(size); }
void* operator new[](std::size_t size, const std::nothrow_t&) noexcept { return allocated(size); }
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t) noexcept { operator delete(memory); }
void operator delete[](void* memory) noexcept { operator delete(memory); }
void operator delete[](void* memory, std::size_t) noexcept { operator delete(memory); }
// NOLINTEND(misc-new-delete-overloads,readability-inconsistent-declaration-parameter-name)

int main() try {
  for (const char* kernel : {"scalar", "avx2", "avx512"}) {
    ouroboros::Options options;
    options.kernel = kernel;
    ouro_map* map = nullptr;
    if (ouro_map_create(nullptr, nullptr, 0, &options, &map, nullptr) == OURO_ERROR_UNSUPPORTED)
      continue;
    ouro_map_free(map);
    for (unsigned form = 0; form < 6; ++form) run_sequence(options, form, 30'000, false);
  }
  for (unsigned form = 0; form < 6; ++form) run_sequence(ouroboros::Options(), form, 20'000, true);
  test_a_start_from_arrays();
  expect_order<std::int64_t>({INT64_MIN, -1, 0, 1, INT64_MAX});
  const double tiny = std::numeric_limits<double>::denorm_min();
  expect_order<double>({-HUGE_VAL, -2.5, -tiny, 0, tiny, 1, HUGE_VAL});
  return verdict();
} catch (const std::exception&) {
  return EXIT_FAILURE;
}
