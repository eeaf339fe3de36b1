#include "bundle/encoder_tensors.h"

#include <cmath>
#include <string>

#include "bundle/integers.h"
#include "error.h"
#include "network.h"

namespace ouro {
namespace {

constexpr std::int32_t kMaxKnots = 4096;
constexpr std::int32_t kMaxFeature = (1 << 23) - 1;  // In size.
// With these, no gap, rate or product overflows, and flushing a subnormal one changes no place.
constexpr double kLeastKnot = 0x1p-400, kMostKnot = 0x1p400;

void need(bool condition, const char* otherwise) {
  if (!condition) throw Error(OURO_ERROR_FORMAT, std::string("the encoder ") + otherwise);
}

template <class Number>
std::vector<Number> take_next(const std::vector<Number>& all, std::size_t& taken,
                              std::size_t count) {
  need(count <= all.size() - taken, "has too few numbers for its tables");
  taken += count;
  return {all.data() + (taken - count), all.data() + taken};
}

void derive_rates(Table& table) {
  for (const double knot : table.knots) {
    need(knot == 0 || (kLeastKnot <= std::abs(knot) && std::abs(knot) <= kMostKnot),
         "has a knot out of range");
    table.keys.push_back(order_of(knot));
  }
  while ((table.keys.size() & (table.keys.size() - 1)) != 0) table.keys.push_back(INT64_MAX);
  table.rates.assign(table.knots.size(), 0);
  for (std::size_t k = 0; k + 1 < table.knots.size(); ++k) {
    need(table.knots[k] < table.knots[k + 1], "has knots that do not increase");
    table.rates[k] = 0x1p24 / (table.knots[k + 1] - table.knots[k]);
  }
}

}  // namespace

Encoder read_encoder(Container& container) {
  if (!container.has_tensor("encoder.tables")) return {};
  std::vector<std::size_t> shape(2);
  const auto forms = container.take_tensor<std::int32_t>("encoder.tables", shape);
  const auto knots = container.take_vector<double>("encoder.knots");
  const auto values = container.take_vector<std::int32_t>("encoder.values");
  need(shape[0] > 0 && shape[0] <= kMaxWidth && shape[1] == 3,
       "has a list of tables of the wrong shape");
  for (const std::int32_t value : values) {
    need(-kMaxFeature <= value && value <= kMaxFeature, "has a feature out of range");
  }
  Encoder encoder(shape[0]);
  std::size_t knots_taken = 0, values_taken = 0, features = 0;
  for (std::size_t i = 0; i < encoder.size(); ++i) {
    const std::int32_t count = forms[3 * i], own = forms[3 * i + 1], is_double = forms[3 * i + 2];
    need(0 < count && count <= kMaxKnots && own > 0 && (is_double == 0 || is_double == 1),
         "has a table of an unusable form");
    Table& table = encoder[i];
    table.features = static_cast<std::size_t>(own);
    features += table.features;
    if (features > kMaxWidth) throw Error(OURO_ERROR_LIMIT, "more than 4096 features");
    table.is_double = is_double != 0;
    table.knots = take_next(knots, knots_taken, static_cast<std::size_t>(count));
    table.values = take_next(values, values_taken, (table.knots.size() + 1) * table.features);
    derive_rates(table);
  }
  need(knots_taken == knots.size() && values_taken == values.size(), "has numbers left over");
  return encoder;
}

// (x - at) >> shift is at most gap >> shift, so its product with the rate is at most 2^54.
void use_fixed_point(Encoder& encoder, const std::vector<std::int32_t>& bits) {
  for (std::size_t i = 0; i < encoder.size(); ++i) {
    Table& table = encoder[i];
    table.bits = bits[i];
    for (const double knot : table.knots) {
      need(knot == std::floor(knot) && std::abs(knot) <= kMaxFixedInput,
           "has a knot that is no fixed-point number");
      table.whole_knots.push_back({static_cast<std::int64_t>(knot), 0, 0});
    }
    for (std::size_t k = 0; k + 1 < table.knots.size(); ++k) {
      ouro_int_knot& knot = table.whole_knots[k];
      const std::int64_t gap = table.whole_knots[k + 1].at - knot.at;
      while (gap >> knot.shift >> kFractionBits != 0) ++knot.shift;
      knot.rate = (std::int64_t{1} << 54) / (gap >> knot.shift);
    }
  }
}

std::size_t feature_count(const Encoder& encoder) {
  std::size_t count = 0;
  for (const Table& table : encoder) count += table.features;
  return count;
}

}  // namespace ouro
