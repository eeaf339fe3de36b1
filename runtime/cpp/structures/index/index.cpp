#include "index.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "check.h"

using namespace ouro::index;
using ouro::structure::fail;

namespace {

// A spec that names no keys is for uint64.
void confirm_required(const ouro_index& index, const char* required) {
  std::string proved = index.spec_text;
  const bool names_keys = std::strstr(required, R"("keys")") != nullptr;
  if (index.keys.type == OURO_KEY_UINT64) {
    if (names_keys) proved.insert(proved.size() - 1, R"(,"keys":"uint64")");
  } else if (!names_keys) {
    fail(OURO_ERROR_REQUIREMENT, "the bundle is for other keys than required");
  }
  ouroboros::detail::call(ouro_parts_require, proved.c_str(), required);
}

}  // namespace

ouro_index::ouro_index(Contents contents, const ouro_keys* given, const ouro_options* options)
    : keys{contents.type, contents.key_count, nullptr},
      epsilon(contents.second.epsilon),
      kernel_name(choose_kernel(options).name),
      spec_text(contents.spec_text()),
      digest(std::move(contents.digest)),
      notes(std::move(contents.notes)) {
  if (options != nullptr && options->require != nullptr) confirm_required(*this, options->require);
  if (given != nullptr) {
    check_sorted(*given);
    if (given->type != keys.type || given->count != keys.count) {
      const auto spelled = [](const ouro_keys& some) {
        return std::to_string(some.count) + " keys of " + name_of(some.type);
      };
      fail(OURO_ERROR_PROOF,
           "the index is for " + spelled(keys) + ", and there are " + spelled(*given));
    }
    keys = *given;
    searches = keys.type;
  }
  if (keys.type == OURO_KEY_BYTES) {
    texts.emplace(std::move(contents.second), std::move(contents.nodes), keys.count, given);
    kernel_name = "scalar";
  } else {
    numbers.emplace(std::move(contents.router), std::move(contents.second), given,
                    choose_kernel(options));
  }
}

std::string ouro_index::bundle() const {
  if (texts)
    return Contents{keys.type, keys.count, {}, texts->stages(), texts->nodes(), notes, ""}.bundle();
  return Contents{keys.type, keys.count, numbers->router(), numbers->second(), {}, notes, ""}
      .bundle();
}

ouro_span ouro_index::window(const ouro_keys& queries, std::size_t at) const noexcept {
  if (texts) return texts->window(text_of(static_cast<const ouro_bytes*>(queries.data)[at]));
  const std::int64_t predicted = numbers->kernel.predict(numbers->tables, Numbers(queries)[at]);
  const auto inside = [&](std::int64_t place) {
    return static_cast<std::size_t>(
        std::clamp<std::int64_t>(place, 0, static_cast<std::int64_t>(keys.count)));
  };
  const auto reach = static_cast<std::int64_t>(epsilon);
  return {inside(predicted - reach), inside(predicted + reach)};
}

void ouro_index::count_below(const ouro_keys& queries, std::size_t* positions) const noexcept {
  constexpr std::size_t kAtOnce = 8 * kGroup;
  if (texts) {
    const auto* each = static_cast<const ouro_bytes*>(queries.data);
    for (std::size_t at = 0; at < queries.count; ++at)
      positions[at] = texts->lower_bound(text_of(each[at]));
  } else if (keys.type == OURO_KEY_UINT64) {
    numbers->kernel.many(numbers->tables, static_cast<const Key*>(queries.data), queries.count,
                         positions);
  } else {
    for (std::size_t first = 0; first < queries.count; first += kAtOnce) {
      const std::size_t count = std::min(kAtOnce, queries.count - first);
      Key converted[kAtOnce];
      for (std::size_t at = 0; at < count; ++at) converted[at] = Numbers(queries)[first + at];
      numbers->kernel.many(numbers->tables, converted, count, positions + first);
    }
  }
}

// From the query's lower bound, in steps that double and then halve.
std::size_t ouro_index::past_equals(const ouro_keys& queries, std::size_t at,
                                    std::size_t from) const noexcept {
  const auto is_equal = [&](std::size_t place) {
    if (place >= keys.count) return false;
    if (!texts) return Numbers(keys)[place] == Numbers(queries)[at];
    return text_of(static_cast<const ouro_bytes*>(keys.data)[place]) ==
           text_of(static_cast<const ouro_bytes*>(queries.data)[at]);
  };
  std::size_t step = 1;
  for (; is_equal(from + step - 1); step *= 2) from += step;
  while ((step /= 2) > 0) from += is_equal(from + step - 1) ? step : 0;
  return from;
}
