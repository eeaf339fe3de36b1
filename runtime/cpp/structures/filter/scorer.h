// The network of a filter: which queries it passes, and which keys it is certain to pass.
//
// It keeps one packed copy of a checked model's weights and not the model, which would be larger
// than many filters. A float32 proof covers any order of summation, so it covers these kernels.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "kernel.h"
#include "ouroboros.h"

namespace ouro::filter {

// One side of the box that the proof is about.
struct Side {
  double low, high;
  bool whole;  // If so, both ends are below 10^15 in size, as the model's spec demands.
  float centre = 0;
};

struct KernelChoice {
  const char* name;
  Kernel (*make)(std::size_t groups);
};

// `wanted` is as for ouro_options. Throws ouroboros::Error.
KernelChoice choose_kernel(const char* wanted);

class Scorer {
 public:
  Scorer() = default;  // Of a plain filter.
  // `box` is inside the model's domain. Throws ouroboros::Error if no kernel can run the model.
  Scorer(const ouro_model* model, std::vector<Side> box, KernelChoice kernel);

  explicit operator bool() const noexcept { return kernel_ != nullptr; }

  // Whether the score is above 0. Outside the box it is not computed, and the answer is no.
  bool passes(const double* features) const noexcept {
    float inputs[kMaxInputs];
    return admit(features, inputs) &&
           kernel_(weights_.data(), hidden_layers_, inputs, box_.size()) + bias_ > 0;
  }

  // Whether it is so in any order of summation, fused or not, with flush-to-zero on or off.
  // The caller sets the default floating-point mode.
  bool surely_passes(const double* features) const noexcept;

  std::size_t heap_bytes() const noexcept {
    return weights_.capacity() * sizeof(Group) + box_.capacity() * sizeof(Side);
  }
  bool has_weights_of(const Scorer& other) const noexcept;

 private:
  bool admit(const double* features, float* inputs) const noexcept {
    for (const Side& side : box_) {
      const double x = *features++;
      if (!(x >= side.low && x <= side.high)) return false;
      if (side.whole && static_cast<double>(static_cast<std::int64_t>(x)) != x) return false;
      *inputs++ = static_cast<float>(x) - side.centre;
    }
    return true;
  }

  double weight(std::size_t row, std::size_t lane) const noexcept {
    return weights_[row * groups_ + lane / kGroup].lanes[lane % kGroup];
  }

  Kernel kernel_ = nullptr;
  std::vector<Side> box_;
  std::vector<Group> weights_;
  float bias_ = 0;
  std::uint16_t groups_ = 1;
  std::uint16_t hidden_layers_ = 0;
};

}  // namespace ouro::filter
