#include "box_union.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "check/box.h"
#include "error.h"

namespace ouro {

constexpr std::size_t kMaxSides = std::size_t{1} << 24;

BoxUnion::BoxUnion(const SpecSet& set, bool clamp, Work& work)
    : inputs_(set.inputs.size()), clamp_(clamp) {
  std::vector<Side> domain;
  for (const Input& input : set.inputs) {
    integer_.push_back(input.integer);
    const auto [low, high] = admitted(input.range);
    domain.push_back({low, high});
  }
  std::vector<Side> all;
  for (const Spec& spec : set.specs) {
    if (spec.region.boxes.size() > (kMaxSides - all.size()) / inputs_) {
      throw Error(OURO_ERROR_LIMIT, "the domain's boxes times its inputs are more than 2^24");
    }
    work.spend(256 * spec.region.boxes.size() * inputs_);
    for (const When& when : spec.region.boxes) {
      const auto box = all.insert(all.end(), domain.begin(), domain.end());
      for (const Narrowing& named : when) {
        const auto [low, high] = admitted(named.range);
        box[static_cast<std::ptrdiff_t>(named.input)] = {low, high};
      }
    }
  }
  std::vector<std::size_t> order(all.size() / inputs_);
  std::iota(order.begin(), order.end(), 0);
  hulls_.resize((2 * order.size() - 1) * inputs_);
  build(0, order.data(), order.size(), all);
}

// NOLINTNEXTLINE(misc-no-recursion): each level halves the boxes.
void BoxUnion::build(std::size_t node, std::size_t* order, std::size_t count,
                     const std::vector<Side>& all) {
  std::size_t axis = 0;  // Along which the boxes lie furthest apart, for their size.
  float best = 0;
  for (std::size_t i = 0; i < inputs_; ++i) {
    Side& hull = hulls_[node * inputs_ + i] = all[order[0] * inputs_ + i];
    float last_start = hull.low;
    for (std::size_t k = 1; k < count; ++k) {
      const Side& side = all[order[k] * inputs_ + i];
      hull = {std::min(hull.low, side.low), std::max(hull.high, side.high)};
      last_start = std::max(last_start, side.low);
    }
    if (last_start - hull.low > best * (hull.high - hull.low)) {
      best = (last_start - hull.low) / (hull.high - hull.low);
      axis = i;
    }
  }
  if (count == 1) return leaves_.push_back(node);
  const std::size_t half = count / 2;
  std::nth_element(order, order + half, order + count, [&](std::size_t a, std::size_t b) {
    return std::pair(all[a * inputs_ + axis].low, a) < std::pair(all[b * inputs_ + axis].low, b);
  });
  build(node + 1, order, half, all);
  build(node + 2 * half, order + half, count - half, all);
}

// NOLINTNEXTLINE(misc-no-recursion)
bool BoxUnion::holds(std::size_t node, std::size_t count, const float* row) const noexcept {
  const Side* hull = &hulls_[node * inputs_];
  for (std::size_t i = 0; i < inputs_; ++i) {
    if (!(hull[i].low <= row[i] && row[i] <= hull[i].high)) return false;
  }
  const std::size_t half = count / 2;
  return count == 1 || holds(node + 1, half, row) || holds(node + 2 * half, count - half, row);
}

ouro_status BoxUnion::infer(const Engine& engine, const float* in, float* out) const noexcept {
  if (holds(0, leaves_.size(), in)) return engine.infer(in, out);
  const ouro_status status = refusal(in);
  return status == OURO_OK ? infer_clamped(engine, in, out) : status;
}

ouro_status BoxUnion::admit(const float* in, float* row) const noexcept {
  if (holds(0, leaves_.size(), in)) {
    std::copy_n(in, inputs_, row);
    return OURO_OK;
  }
  const ouro_status status = refusal(in);
  if (status == OURO_OK) clamp(in, row);
  return status;
}

// For a row that is in no box. OURO_OK if it is to be clamped.
ouro_status BoxUnion::refusal(const float* in) const noexcept {
  if (std::any_of(in, in + inputs_, [](float x) { return std::isnan(x); })) return OURO_ERROR_NAN;
  for (std::size_t i = 0; i < inputs_; ++i) {
    if (integer_[i] && std::trunc(in[i]) != in[i]) return OURO_ERROR_FRACTION;
  }
  return clamp_ ? OURO_OK : OURO_ERROR_DOMAIN;
}

[[gnu::noinline]] ouro_status BoxUnion::infer_clamped(const Engine& engine, const float* in,
                                                      float* out) const noexcept {
  float row[kMaxWidth];
  clamp(in, row);
  return engine.infer(row, out);
}

// The nearest box is that with the least sum of distances, each as a share of the whole range.
void BoxUnion::clamp(const float* in, float* row) const noexcept {
  for (std::size_t i = 0; i < inputs_; ++i)
    row[i] = std::clamp(in[i], hulls_[i].low, hulls_[i].high);
  const Side* nearest = &hulls_[leaves_.front() * inputs_];
  double least = std::numeric_limits<double>::infinity();
  for (const std::size_t leaf : leaves_) {
    const Side* box = &hulls_[leaf * inputs_];
    double distance = 0;
    for (std::size_t i = 0; i < inputs_; ++i) {
      const double gap = std::abs(row[i] - std::clamp(row[i], box[i].low, box[i].high));
      if (gap > 0) distance += gap / (hulls_[i].high - hulls_[i].low);
    }
    if (distance < least) {
      least = distance;
      nearest = box;
    }
  }
  for (std::size_t i = 0; i < inputs_; ++i)
    row[i] = std::clamp(row[i], nearest[i].low, nearest[i].high);
}

}  // namespace ouro
