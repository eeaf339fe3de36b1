// A node's weights, arranged to multiply a vector of lanes at each value or neuron. Sums that read
// the same places form a block, which loads each place once: a dense node is all blocks, and so are
// the channels of a convolution.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "numbers.h"

namespace search {

class Blocks {
 public:
  // The sum that goes to place `to`.
  struct Sum {
    std::uint32_t to;
    std::vector<std::uint32_t> from;
    Floats weights;
  };

  void arrange(std::vector<Sum> sums);

  // out[to] += weights . in[from], for each sum.
  template <class Lanes>
  [[gnu::always_inline]] void add(const Lanes* in, Lanes* out) const {
    const std::uint32_t* places = places_.data();
    const float* weights = weights_.data();
    for (const auto [sums, terms] : shapes_) {
      switch (sums) {
        case 1:
          add_block<1>(terms, places, weights, in, out);
          break;
        case 2:
          add_block<2>(terms, places, weights, in, out);
          break;
        case 3:
          add_block<3>(terms, places, weights, in, out);
          break;
        case 4:
          add_block<4>(terms, places, weights, in, out);
          break;
        case 5:
          add_block<5>(terms, places, weights, in, out);
          break;
        case 6:
          add_block<6>(terms, places, weights, in, out);
          break;
        case 7:
          add_block<7>(terms, places, weights, in, out);
          break;
        case 8:
          add_block<8>(terms, places, weights, in, out);
          break;
        case 9:
          add_block<9>(terms, places, weights, in, out);
          break;
        case 10:
          add_block<10>(terms, places, weights, in, out);
          break;
        case 11:
          add_block<11>(terms, places, weights, in, out);
          break;
        default:
          add_block<kMostSums>(terms, places, weights, in, out);
      }
      places += sums + terms;
      weights += std::size_t{sums} * terms;
    }
  }

 private:
  static constexpr std::size_t kMostSums = 12;  // They stay in registers.

  struct Shape {
    std::uint32_t sums, terms;
  };

  template <std::size_t Sums, class Lanes>
  [[gnu::always_inline]] static void add_block(std::size_t terms, const std::uint32_t* places,
                                               const float* weights, const Lanes* in, Lanes* out) {
    Lanes total[Sums];
#pragma GCC unroll 16
    for (std::size_t n = 0; n < Sums; ++n) total[n] = out[places[n]];
    for (std::size_t term = 0; term < terms; ++term, weights += Sums) {
      const Lanes read = in[places[Sums + term]];
#pragma GCC unroll 16
      for (std::size_t n = 0; n < Sums; ++n) total[n] += read * weights[n];
    }
#pragma GCC unroll 16
    for (std::size_t n = 0; n < Sums; ++n) out[places[n]] = total[n];
  }

  std::vector<Shape> shapes_;
  std::vector<std::uint32_t> places_;  // For each block: where its sums go, and what they read.
  Floats weights_;                     // For each block: [terms][sums].
};

}  // namespace search
