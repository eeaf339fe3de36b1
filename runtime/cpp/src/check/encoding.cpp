#include "check/encoding.h"

#include <algorithm>

#include "check/bounds.h"
#include "check/node.h"
#include "check/rounding.h"

namespace ouro {
namespace {

constexpr double kMayBeFlushed = 0x1p-125;  // A CPU may take anything smaller for 0.

const Encoder kNoEncoder;

Place place_of(const Table& table, double x) {
  if (table.whole_knots.empty()) return table.place(x);
  const double fixed = IntegerInput{table.bits}.fixed(x);
  if (!(std::abs(fixed) <= kMaxFixedInput)) may_overflow("an input");
  return ouro_int_place(table.whole_knots.data(), static_cast<std::uint32_t>(table.knots.size()),
                        static_cast<std::int64_t>(fixed));
}

}  // namespace

Encoding::Encoding(const Bundle& bundle, Work& work)
    : encoder_(bundle.encoder), tops_(tops_of(bundle.specs)), first_{0}, work_(work) {
  for (const Table& table : encoder_) first_.push_back(first_.back() + table.features);
}

Encoding::Encoding(std::vector<double> stand_ins, Work& work)
    : encoder_(kNoEncoder), stand_ins_(std::move(stand_ins)), work_(work) {}

// Each conversion keeps order, so the ends' places enclose that of any value between them. In
// integers, a value may come as a fixed-point number or by way of float32.
std::pair<Place, Place> Encoding::places(std::size_t input, const Interval& side) const {
  const Table& table = encoder_[input];
  const Interval given{side.low, has_missing(side) ? tops_[input] : side.high};
  if (!(largest_size(given) < kMaxSize)) may_overflow("an input");
  auto [low, high] = given;
  if (!table.is_double) {
    low = to_float32(low);
    high = to_float32(high);
  }
  if (!table.whole_knots.empty()) {
    low = std::min(low, given.low);
    high = std::max(high, given.high);
  }
  if (0 < low && low < kMayBeFlushed) low = 0;
  if (-kMayBeFlushed < high && high < 0) high = 0;
  const Place first = place_of(table, low), last = place_of(table, high);
  work_.spend(256 + 8 * table.features * (((last - first) >> kFractionBits) + 4));
  return {first, last};
}

// A feature turns only at a knot, so its extremes are at the two ends or at the knots between.
const Box& Encoding::seen(const Box& box) {
  if (!stand_ins_.empty()) {
    features_ = box;
    for (std::size_t i = 0; i < box.size(); ++i) {
      if (!has_present(box[i])) features_[i].low = stand_ins_[i];
      if (has_missing(box[i])) features_[i].high = stand_ins_[i];
    }
    return features_;
  }
  if (!exists()) return box;
  features_.assign(first_.back(), {kInfinity, -kInfinity});
  work_.spend(16 * features_.size());
  for (std::size_t i = 0; i < box.size(); ++i) {
    const Table& table = encoder_[i];
    const auto include = [&](Place place) {
      for (std::size_t f = 0; f < table.features; ++f) {
        Interval& range = features_[first_[i] + f];
        const double value = table.feature(place, f);
        range = {std::min(range.low, value), std::max(range.high, value)};
      }
    };
    if (has_missing(box[i])) include(table.absent());
    if (!has_present(box[i])) continue;
    const auto [first, last] = places(i, box[i]);
    include(first);
    include(last);
    for (Place knot = (first >> kFractionBits) + 1; knot <= last >> kFractionBits; ++knot) {
      include(knot << kFractionBits);
    }
  }
  return features_;
}

Encoding::Moves Encoding::changes(std::size_t input, const Box& box) {
  if (!exists()) return {{input, kRises | kFalls}};
  const Box& features = seen(box);
  Moves found;
  for (std::size_t f = first_[input]; f < first_[input + 1]; ++f) {
    if (features[f].low < features[f].high) found.emplace_back(f, kRises | kFalls);
  }
  return found;
}

Encoding::Moves Encoding::moves(std::size_t input, const Interval& side, double direction) const {
  const unsigned along = direction > 0 ? kRises : kFalls, against = along ^ (kRises | kFalls);
  if (!exists()) return {{input, along}};
  if (!has_present(side)) return {};
  const Table& table = encoder_[input];
  const auto [first, last] = places(input, side);
  Moves found;
  for (std::size_t f = 0; f < table.features && first < last; ++f) {
    unsigned ways = 0;
    for (Place knot = first >> kFractionBits; knot << kFractionBits < last; ++knot) {
      const std::int32_t from = table.feature(knot << kFractionBits, f);
      const std::int32_t to = table.feature((knot + 1) << kFractionBits, f);
      if (from != to) ways |= from < to ? along : against;
    }
    found.emplace_back(first_[input] + f, ways);
  }
  return found;
}

}  // namespace ouro
