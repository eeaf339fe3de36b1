#include "lookup.h"

namespace ouro {
namespace {

constexpr std::size_t kBucketsForAKnot = 8;
constexpr int kNearestOffset = -40;  // As a power of two, and a share of the knots' whole span.

}  // namespace

Lookup::Lookup(const Table& table)
    : first_(table.knots.front()),
      last_(table.knots.back()),
      features_(table.features),
      missing_(table.knots.size()),
      pieces_(table.values.size()) {
  const std::vector<double>& knots = table.knots;
  const double span = last_ > first_ ? last_ - first_ : 1;
  double best = span;
  std::size_t fewest = knots.size();
  for (int power = 2; power >= kNearestOffset && fewest > 1; power -= 2) {
    const double offset = std::ldexp(span, power);
    if (const std::size_t most = use_offset(offset, knots); most < fewest) {
      fewest = most;
      best = offset;
    }
  }
  for (std::size_t step = 1, most = use_offset(best, knots); step <= most; step *= 2) {
    first_step_ = step;
  }

  // With one to spare, so that no rounding mode leads past the end.
  before_ = std::vector<std::uint16_t>(bucket_of(last_) + 2);
  for (std::size_t bucket = 0, knot = 0; bucket < before_.size(); ++bucket) {
    while (knot + 1 < knots.size() && bucket_of(knots[knot + 1]) < bucket) ++knot;
    before_[bucket] = static_cast<std::uint16_t>(knot);
  }
  const Knot beyond{std::numeric_limits<double>::infinity(), 0};
  knots_ = std::vector<Knot>(knots.size() + first_step_, beyond);
  for (std::size_t k = 0; k < knots.size(); ++k) knots_[k] = {knots[k], table.rates[k]};
  for (std::size_t at = 0; at < pieces_.size(); ++at) {
    const bool has_next = at / features_ + 1 < knots.size();
    pieces_[at] = {table.values[at],
                   has_next ? table.values[at + features_] - table.values[at] : 0};
  }
}

// One step at a time for all values, since the CPU overlaps short chains better than long ones.
void Lookup::write_column(const double* x, std::size_t count, float* to,
                          std::size_t stride) const noexcept {
  double inside[kColumn];
  std::size_t knot[kColumn];
  std::int64_t fraction[kColumn];
  for (std::size_t r = 0; r < count; ++r) {
    inside[r] = held(x[r]);
    knot[r] = before_[bucket_of(inside[r])];
  }
  for (std::size_t step = first_step_; step > 0; step /= 2) {
    for (std::size_t r = 0; r < count; ++r) knot[r] = advanced(knot[r], step, inside[r]);
  }
  for (std::size_t r = 0; r < count; ++r) {
    fraction[r] = fraction_from(knot[r], inside[r]);
    knot[r] = (std::isnan(x[r]) ? missing_ : knot[r]) * features_;  // Where nothing rises.
  }
  for (std::size_t f = 0; f < features_; ++f) {
    const Piece* const pieces = pieces_.data() + f;
    for (std::size_t r = 0; r < count; ++r) {
      to[r * stride + f] = static_cast<float>(pieces[knot[r]].at(fraction[r]));
    }
  }
}

std::size_t Lookup::use_offset(double offset, const std::vector<double>& knots) {
  offset_ = offset;
  first_bits_ = bits_of(first_);
  shift_ = 0;
  while (bucket_of(last_) >= kBucketsForAKnot * knots.size()) ++shift_;
  std::size_t most = 0;
  for (std::size_t k = 1, together = 0; k < knots.size(); ++k) {
    together = bucket_of(knots[k]) == bucket_of(knots[k - 1]) ? together + 1 : 1;
    most = std::max(most, together);
  }
  return most;
}

}  // namespace ouro
