#include "index.h"

#include <algorithm>
#include <charconv>

#include "check.h"

namespace ouro::index {
namespace {

using structure::fail;
using structure::Parts;

constexpr std::size_t kMaxEpsilon = std::size_t{1} << 20;
constexpr std::uint64_t kMaxKeys = 2'000'000'000;

std::size_t epsilon_of(const std::string& spec) {
  const std::string head = R"({"kind":"index","epsilon":)";
  std::size_t epsilon = 0;
  std::from_chars(spec.data() + std::min(head.size(), spec.size()), spec.data() + spec.size(),
                  epsilon);
  const std::size_t end = spec.find_last_not_of(" \r\n") + 1;
  if (spec.substr(0, end) != head + std::to_string(epsilon) + "}") {
    fail(OURO_ERROR_FORMAT, "the spec of an index must read " + head + "N}");
  }
  return epsilon;
}

Stage read_stage(Parts& parts, const std::string& name, std::size_t epsilon) {
  Stage stage{parts.vector<Key>(name + ".last"), {}, epsilon};
  const auto tops = parts.vector<std::int32_t>(name + ".top");
  const auto slopes = parts.vector<std::uint32_t>(name + ".slope");
  const auto shifts = parts.vector<std::uint8_t>(name + ".shift");
  const std::size_t count = stage.last.size();
  if (tops.size() != count || slopes.size() != count || shifts.size() != count) {
    fail(OURO_ERROR_FORMAT, name + ": its tensors differ in length");
  }
  if (epsilon > kMaxEpsilon) fail(OURO_ERROR_LIMIT, name + ": epsilon is above 2^20");
  stage.segments.reserve(count);
  for (std::size_t k = 0; k < count; ++k) {
    if (slopes[k] > kMaxSlope || shifts[k] > 63) {
      fail(OURO_ERROR_FORMAT, name + ": a slope or a shift is out of range");
    }
    stage.segments.push_back({tops[k], slopes[k] << kShiftBits | shifts[k]});
  }
  check_segments(stage, name);
  return stage;
}

// One step of the search takes `step` keys, and `count` is at least that.
Searched searched(const Key* keys, std::size_t count, std::size_t epsilon, std::size_t step) {
  const auto whole = [](std::size_t size) { return static_cast<std::int64_t>(size); };
  return {keys, whole(count), whole(epsilon), whole(std::clamp(2 * epsilon, step, count))};
}

Searched padded(std::vector<Key>& keys, std::size_t epsilon, std::size_t step) {
  keys.resize(std::max(keys.size(), step), kLastKey);
  return searched(keys.data(), keys.size(), epsilon, step);
}

struct Candidate {
  const char* name;
  Kernel (*make)(std::size_t);  // Null if this CPU cannot run it.
};

Candidate choose_kernel(const char* wanted) {
  Candidate all[] = {
      {"avx512", nullptr}, {"avx2", nullptr}, {"neon", nullptr}, {"scalar", portable_kernel}};
#ifdef OURO_X86_KERNELS
  __builtin_cpu_init();
  if (__builtin_cpu_supports("bmi2") && __builtin_cpu_supports("popcnt")) {
    if (__builtin_cpu_supports("avx512f")) all[0].make = avx512_kernel;
    if (__builtin_cpu_supports("avx2")) all[1].make = avx2_kernel;
  }
#endif
  for (const Candidate& each : all) {
    if (wanted == nullptr ? each.make == nullptr : std::string(wanted) != each.name) continue;
    if (each.make == nullptr) {
      fail(OURO_ERROR_UNSUPPORTED,
           "an index cannot use the kernel " + std::string(wanted) + " here");
    }
    return each;
  }
  fail(OURO_ERROR_ARGUMENT, "unknown kernel; an index has scalar, avx2 and avx512");
}

// For a host that gave no keys.
std::size_t no_position(const Tables&, Key) noexcept { return SIZE_MAX; }
void no_positions(const Tables&, const Key*, std::size_t count, std::size_t* positions) noexcept {
  std::fill_n(positions, count, SIZE_MAX);
}

}  // namespace
}  // namespace ouro::index

using namespace ouro::index;

ouro_index::ouro_index(Parts parts, const Key* keys, std::size_t count, const ouro_options* options)
    : spec_text(parts.text("spec")), digest(parts.digest()), notes(parts.text("notes")) {
  const Candidate chosen = choose_kernel(options != nullptr ? options->kernel : nullptr);
  const auto stated_count = parts.scalar<std::uint64_t>("key_count");
  if (stated_count > kMaxKeys) fail(OURO_ERROR_LIMIT, "more than 2,000,000,000 keys");
  key_count = static_cast<std::size_t>(stated_count);
  router = read_stage(parts, "stage.1", parts.scalar<std::uint32_t>("stage.1.epsilon"));
  second = read_stage(parts, "stage.2", epsilon_of(spec_text));
  parts.finish();
  ouroboros::detail::call(ouro_parts_require, spec_text.c_str(),
                          options != nullptr ? options->require : nullptr);

  // A key's segment is the number of last keys below it, so routing is a lower bound too.
  check_errors(router, second.last.data(), second.last.size(), "stage.1");
  if (keys != nullptr) {
    check_sorted(keys, count);
    if (count != key_count) {
      fail(OURO_ERROR_PROOF, "the index is for " + std::to_string(key_count) +
                                 " keys, and there are " + std::to_string(count));
    }
    check_errors(second, keys, count, "the index does not fit these keys");
  }

  const std::size_t step = second.epsilon <= 8 ? 16 : (second.epsilon == 32 ? kMostKeyWidth : 32);
  tables.knots = padded(router.last, router.last.size(), kKnotWidth);
  tables.router = router.segments.data();
  tables.ends = padded(second.last, router.epsilon, kRouterWidth);
  tables.segments = second.segments.data();
  kernel = chosen.make(step);
  kernel_name = chosen.name;
  if (keys == nullptr) {
    kernel = {kernel.predict, no_position, no_positions};
  } else if (count < step) {
    few_keys.assign(keys, keys + count);
    tables.keys = padded(few_keys, second.epsilon, step);
  } else {
    tables.keys = searched(keys, count, second.epsilon, step);
  }
}
