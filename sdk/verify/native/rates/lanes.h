// What the two ascents in this folder share: blocks of float32 numbers, and the step that they
// take.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>

#include "numbers.h"

namespace search::rates {

struct alignas(64) Lanes : std::array<float, kPad> {};
using Vector = float __attribute__((vector_size(sizeof(Lanes)), may_alias));

[[gnu::always_inline]] inline Vector& whole(Lanes& lanes) {
  return reinterpret_cast<Vector&>(lanes);
}
[[gnu::always_inline]] inline const Vector& whole(const Lanes& lanes) {
  return reinterpret_cast<const Vector&>(lanes);
}

// By value, unlike std::min and std::max, so that loops over lanes are vectorised.
[[gnu::always_inline]] inline float lesser(float a, float b) { return a < b ? a : b; }
[[gnu::always_inline]] inline float greater(float a, float b) { return a > b ? a : b; }

// To within 0.2%, and much quicker than a root and a quotient. At 0 it is large, but finite.
[[gnu::always_inline]] inline float rough_inverse_root(float x) {
  std::uint32_t bits = 0;
  float guess = 0;
  std::memcpy(&bits, &x, sizeof bits);
  bits = 0x5F3759DF - (bits >> 1);  // Halves and negates the exponent.
  std::memcpy(&guess, &bits, sizeof guess);
  return guess * (1.5F - 0.5F * x * guess * guess);
}

// Adam's memory of the gradient, for one number in each lane.
struct Moments {
  static constexpr float kKeepMean = 0.7F, kKeepSquare = 0.9F;

  // A step of about 1 where the gradient keeps its sign.
  [[gnu::always_inline]] float step(std::size_t lane, float gradient) {
    mean[lane] += (1 - kKeepMean) * (gradient - mean[lane]);
    square[lane] += (1 - kKeepSquare) * (gradient * gradient - square[lane]);
    return mean[lane] * rough_inverse_root(square[lane]);
  }

  Lanes mean, square;
};

// The length of each step: it shrinks, and makes up for moments that start at 0.
class Pace {
 public:
  Pace(float first, float decay) : length_(first / decay), decay_(decay) {}

  float next() {
    mean_ *= Moments::kKeepMean;
    square_ *= Moments::kKeepSquare;
    return (length_ *= decay_) * std::sqrt(1 - square_) / (1 - mean_);
  }

 private:
  float length_, decay_, mean_ = 1, square_ = 1;
};

}  // namespace search::rates
