// Products of small matrices, on the widest vectors that the CPU has.
#pragma once

#include <cstddef>

#include "widest.h"

namespace descent {

constexpr std::size_t kPad = 16;  // Every size here is a multiple of this.

// Read as [row * down + column * across].
struct Strided {
  const float* values;
  std::size_t down, across;
};

template <std::size_t Bytes>
struct Vectors {
  // NOLINTNEXTLINE(modernize-use-using): GCC drops the size from an alias in a template.
  typedef float Lanes __attribute__((vector_size(Bytes), aligned(4)));
  static constexpr std::size_t kLanes = Bytes / sizeof(float);
  static constexpr std::size_t kAcross = Bytes == 64 ? 4 : 2;  // That stay in registers.

  // to[rows][columns] += left[rows][inner] * right[inner][columns]
  static void add_product(Strided left, const float* right, std::size_t rows, std::size_t inner,
                          std::size_t columns, float* to) {
    std::size_t column = 0;
    for (; column + kAcross * kLanes <= columns; column += kAcross * kLanes) {
      add_strip<4, kAcross>(left, right + column, rows, inner, columns, to + column);
    }
    for (; column < columns; column += kLanes) {
      add_strip<8, 1>(left, right + column, rows, inner, columns, to + column);
    }
  }

 private:
  template <std::size_t Down, std::size_t Across>
  static void add_strip(Strided left, const float* right, std::size_t rows, std::size_t inner,
                        std::size_t stride, float* to) {
    for (std::size_t row = 0; row < rows; row += Down) {
      Lanes sums[Down][Across] = {};
      for (std::size_t k = 0; k < inner; ++k) {
        const float* factors = right + k * stride;
#pragma GCC unroll 8
        for (std::size_t r = 0; r < Down; ++r) {
          const float factor = left.values[(row + r) * left.down + k * left.across];
#pragma GCC unroll 4
          for (std::size_t c = 0; c < Across; ++c) {
            sums[r][c] += factor * *reinterpret_cast<const Lanes*>(factors + c * kLanes);
          }
        }
      }
#pragma GCC unroll 8
      for (std::size_t r = 0; r < Down; ++r) {
#pragma GCC unroll 4
        for (std::size_t c = 0; c < Across; ++c) {
          reinterpret_cast<Lanes*>(to + (row + r) * stride)[c] += sums[r][c];
        }
      }
    }
  }
};

// The function gets one kind of Vectors, and is compiled for it.
template <class Function>
void with_vectors(const Function& function) {
  widest::run([&](auto width) { function(Vectors<decltype(width)::kBytes>{}); });
}

}  // namespace descent
