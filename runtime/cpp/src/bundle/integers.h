// The numbers of a network in integer arithmetic. ouroboros_int.h says how they are used.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace ouro {

constexpr std::size_t kMaxIntegerWidth = 1024;
constexpr int kMaxBits = 100;  // In size. An output times 2^-bits is then a normal float32, or 0.
constexpr int kMaxShift = 62;
// Of a fixed-point input and its centre, in size. Doubles hold them and their difference exactly.
constexpr double kMaxFixedInput = 0x1p51;

struct IntegerInput {
  int bits = 0;  // The caller passes x * 2^bits. Not negative.
  int shift = 0;
  std::int64_t centre = 0;

  // The nearest fixed-point number. This never reverses an order.
  double fixed(double x) const {
    const double scaled = std::ldexp(x, bits), below = std::floor(scaled);
    return scaled - below >= 0.5 ? below + 1 : below;
  }
};

struct IntegerLayer {
  std::vector<std::int32_t> weight;  // [outputs][inputs]
  std::vector<std::int64_t> bias;
  int shift = 0;
};

struct Integers {
  std::vector<IntegerInput> inputs;
  std::vector<IntegerLayer> layers;
  int output_bits = 0;  // An output n stands for n / 2^bits.

  // In the checker's view of layer k, what 1 is worth after the shift: only outputs are scaled.
  double step(std::size_t k) const {
    return k + 1 == layers.size() ? std::ldexp(1, -output_bits) : 1;
  }

  // And what it is worth before the shift.
  double unit(std::size_t k) const { return std::ldexp(step(k), -layers[k].shift); }
};

}  // namespace ouro
