#include "numbers.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "check.h"
#include "common/loading.h"

namespace ouro::index {
namespace {

using structure::fail;

constexpr std::size_t kFarKeys = std::size_t{1} << 22;  // 32 MB, which few caches hold.

// For each type, the bits of its highest key.
constexpr Key kHighest[] = {kLastKey, kLastKey >> 1, Key{0x7FF} << 52};

// One step of the search takes `step` keys, and `count` is at least that.
Searched searched(const Key* keys, std::size_t count, std::size_t epsilon, std::size_t step) {
  const auto whole = [](std::size_t size) { return static_cast<std::int64_t>(size); };
  return {keys, whole(count), whole(epsilon), whole(std::clamp(2 * epsilon, step, count))};
}

Searched padded(std::vector<Key>& keys, std::size_t epsilon, std::size_t step,
                Key padding = kLastKey) {
  keys.resize(std::max(keys.size(), step), padding);
  keys.shrink_to_fit();
  return searched(keys.data(), keys.size(), epsilon, step);
}

}  // namespace

KernelChoice choose_kernel(const ouro_options* options) {
  const char* wanted = options != nullptr ? options->kernel : nullptr;
  KernelChoice all[] = {
      {"avx512", nullptr}, {"avx2", nullptr}, {"neon", nullptr}, {"scalar", portable_kernel}};
#ifdef OURO_X86_KERNELS
  __builtin_cpu_init();
  if (__builtin_cpu_supports("bmi2") && __builtin_cpu_supports("popcnt")) {
    if (__builtin_cpu_supports("avx512f")) all[0].make = avx512_kernel;
    if (__builtin_cpu_supports("avx2")) all[1].make = avx2_kernel;
  }
#endif
  for (const KernelChoice& each : all) {
    if (wanted == nullptr ? each.make == nullptr : std::string(wanted) != each.name) continue;
    if (each.make == nullptr) {
      fail(OURO_ERROR_UNSUPPORTED,
           "an index cannot use the kernel " + std::string(wanted) + " here");
    }
    return each;
  }
  fail(OURO_ERROR_ARGUMENT, "unknown kernel; an index has scalar, avx2 and avx512");
}

NumberIndex::NumberIndex(Stage router, Stage second, const ouro_keys* keys, KernelChoice choice)
    : router_(std::move(router)), second_(std::move(second)) {
  check_segments(router_, "stage.1");
  check_segments(second_, "stage.2");
  // A key's segment is the number of last keys below it, so routing is a lower bound too.
  check_errors(router_, Numbers(second_.last), "stage.1");
  if (keys != nullptr) check_errors(second_, Numbers(*keys), "the index does not fit these keys");

  const std::size_t epsilon = second_.epsilon,
                    step = epsilon <= 8 ? 16 : (epsilon == 32 ? kMostKeyWidth : 32);
  tables.knots = padded(router_.last, router_.last.size(), kKnotWidth);
  tables.router = router_.segments.data();
  tables.ends = padded(second_.last, router_.epsilon, kRouterWidth);
  tables.segments = second_.segments.data();
  kernel = choice.make(step, keys != nullptr ? keys->type : OURO_KEY_UINT64);
  if (keys == nullptr) return;
  if (keys->count >= kFarKeys && 2 * epsilon <= kMostKeyWidth) kernel.one = kernel.one_far;
  if (keys->count >= step) {
    tables.keys = searched(static_cast<const Key*>(keys->data), keys->count, epsilon, step);
    return;
  }
  few_keys_.resize(keys->count);
  if (keys->count > 0) std::memcpy(few_keys_.data(), keys->data, keys->count * sizeof(Key));
  tables.keys = padded(few_keys_, epsilon, step, kHighest[keys->type]);
}

std::size_t NumberIndex::bytes() const {
  return sizeof *this +
         sizeof(Key) * (few_keys_.size() + router_.last.size() + second_.last.size()) +
         sizeof(Segment) * (router_.segments.size() + second_.segments.size());
}

}  // namespace ouro::index
