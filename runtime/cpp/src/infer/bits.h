// The layers of a binary network after its first, on bits.
//
// A product of a weight and a sign is -1 just where the weight is not 0 and their sign bits differ,
// so a sum follows from a count of such *mismatches*. A sign of 0 counts once as each of 1 and -1.
#pragma once

#include <cstdint>

#include "infer/tile.h"

namespace ouro {

// The signs of one layer. The two arrays differ only where a sign is 0. Bits past the layer's width
// are the same in both, and meet only weights of 0.
struct SignBits {
  std::uint64_t negative[kMaxWidth / 64 + 1];
  std::uint64_t not_positive[kMaxWidth / 64 + 1];
};

// Groups of sums are `step` floats apart.
template <class V>
OURO_INLINE void take_signs(const BitLayers& bits, const float* sums, std::size_t step,
                            SignBits& out) {
  const std::uint64_t zero_is_negative = bits.at_zero < 0 ? ~std::uint64_t{0} : 0;
  const std::uint64_t zero_is_not_positive = bits.at_zero <= 0 ? ~std::uint64_t{0} : 0;
  for (std::size_t first = 0; first < bits.inputs; first += 64) {
    std::uint64_t below = 0, zero = 0;
    OURO_UNROLL
    for (std::size_t at = 0; at < 64; at += kLanes) {
      if (first + at >= bits.inputs) break;
      const V sum = V::load(sums + (first + at) / kLanes * step);
      below |= std::uint64_t{V::negative(sum)} << at;
      zero |= std::uint64_t{V::nonzero(sum) ^ 0xFFFFU} << at;
    }
    if (bits.inputs - first < 64) zero &= (std::uint64_t{1} << (bits.inputs - first)) - 1;
    out.negative[first / 64] = below | (zero & zero_is_negative);
    out.not_positive[first / 64] = below | (zero & zero_is_not_positive);
  }
}

// One neuron at a time, by population counts.
template <class V>
OURO_INLINE int mismatches(const BitLayer& layer, std::size_t j, const std::uint64_t* signs) {
  const std::uint64_t* row = layer.rows + 2 * j * layer.words;
  int count = 0;
  for (std::size_t w = 0; w < layer.words; ++w) {
    count += __builtin_popcountll((signs[w] ^ row[2 * w]) & row[2 * w + 1]);
  }
  return count;
}

template <class V>
OURO_INLINE int sum_of(const BitLayer& layer, std::size_t j, const SignBits& in, bool has_zeros) {
  const int count = mismatches<V>(layer, j, in.negative);
  return layer.nonzero[j] - count - (has_zeros ? mismatches<V>(layer, j, in.not_positive) : count);
}

template <class V>
[[gnu::noinline]] void count_by_neurons(const BitLayer& layer, const SignBits& in, SignBits& out) {
  for (std::size_t j = 0; j < layer.outputs; ++j) {
    if (j % 64 == 0) out.negative[j / 64] = out.not_positive[j / 64] = 0;
    const int sum = sum_of<V>(layer, j, in, true);
    out.negative[j / 64] |= std::uint64_t{sum <= layer.limits[2 * j]} << j % 64;
    out.not_positive[j / 64] |= std::uint64_t{sum <= layer.limits[2 * j + 1]} << j % 64;
  }
}

// The fast path counts for a register's width of neurons at once: plane b holds bit b of each
// count, and carry-save adders add to it. It needs no instruction for population counts.
template <class V>
struct Counters {
  using Bits = typename V::Bits;

  Bits planes[kCountBits];

  OURO_INLINE static Bits load(const std::uint64_t* from) {
    Bits bits;
    __builtin_memcpy(&bits, from, sizeof bits);
    return bits;
  }

  // Adds bit `Plane` of the counts of 2^Depth triples from `First`, and returns the carry.
  template <std::size_t Plane, std::size_t Depth, std::size_t First>
  OURO_INLINE Bits add(const std::uint64_t* table, std::uint64_t signs) {
    if constexpr (Depth == 0) {
      return load(table + ((First * 8 + (signs >> 3 * First & 7)) * 2 + Plane) * kBlockWords);
    } else {
      const Bits a = add<Plane, Depth - 1, First>(table, signs);
      const Bits b = add<Plane, Depth - 1, First + (1U << (Depth - 1))>(table, signs);
      Bits& plane = planes[Plane + Depth - 1];
      const Bits half = a ^ b, carry = (a & b) | (half & plane);
      plane ^= half;
      return carry;
    }
  }

  OURO_INLINE void add_chunk(const std::uint64_t* table, std::uint64_t signs, std::size_t used) {
    const Bits sixteens = add<0, 4, 0>(table, signs), a = add<1, 4, 0>(table, signs);
    const Bits b = planes[4] & sixteens, half = a ^ b;
    planes[4] ^= sixteens;
    Bits carry = (a & b) | (half & planes[5]);
    planes[5] ^= half;
    OURO_UNROLL
    for (std::size_t k = 6; k < kCountBits; ++k) {
      if (k >= used) break;
      const Bits next = planes[k] & carry;
      planes[k] ^= carry;
      carry = next;
    }
  }

  OURO_INLINE void store_at_least(const std::uint64_t* limits, std::uint64_t* out) const {
    Bits reaches = ~Bits{};
    OURO_UNROLL
    for (std::size_t k = 0; k < kCountBits; ++k) {
      const Bits clear = ~load(limits + k * kBlockWords);
      reaches = (planes[k] & clear) | ((planes[k] | clear) & reaches);
    }
    __builtin_memcpy(out, &reaches, sizeof reaches);
  }
};

template <class V>
[[gnu::noinline]] void count_by_planes(const BitLayer& layer, SignBits& in, SignBits& out) {
  constexpr std::size_t kWords = sizeof(typename V::Bits) / 8;
  constexpr std::size_t kChunkWords = kChunkInputs / 3 * 8 * 2 * kBlockWords;
  const std::size_t chunks = (layer.inputs + kChunkInputs - 1) / kChunkInputs;
  const auto used = static_cast<std::size_t>(64 - __builtin_clzll(layer.inputs));
  in.negative[layer.words] = 0;
  for (std::size_t word = 0; word * 64 < layer.outputs; word += kWords) {
    const std::size_t block = word / kBlockWords, within = word % kBlockWords;
    const std::uint64_t* table = layer.triples + block * chunks * kChunkWords + within;
    Counters<V> counters{};
    for (std::size_t first = 0; first < layer.inputs; first += kChunkInputs, table += kChunkWords) {
      const std::uint64_t* from = in.negative + first / 64;
      counters.add_chunk(table, from[0] >> first % 64 | from[1] << 1 << (63 - first % 64), used);
    }
    const std::uint64_t* limits = layer.planes + block * 2 * kCountBits * kBlockWords + within;
    counters.store_at_least(limits, out.negative + word);
    counters.store_at_least(limits + kCountBits * kBlockWords, out.not_positive + word);
  }
}

template <class V>
OURO_INLINE bool holds_zeros(const SignBits& signs, std::size_t words) {
  std::uint64_t differ = 0;
  for (std::size_t w = 0; w < words; ++w) differ |= signs.negative[w] ^ signs.not_positive[w];
  return differ != 0;
}

// From the first layer's sums to the outputs; or, if the last layer needs floats, to its inputs.
// Both arrays are a Tile's values.
template <class V>
[[gnu::noinline]] void run_bits(const PackedLayer& packed, const float* sums, float* out,
                                std::size_t rows) {
  const BitLayers& bits = *packed.bits;
  for (std::size_t r = 0; r < rows; ++r) {
    const auto place = [&](std::size_t j) { return (j / kLanes * rows + r) * kLanes + j % kLanes; };
    SignBits both[2];
    SignBits* signs = both;
    take_signs<V>(bits, sums + r * kLanes, rows * kLanes, *signs);
    for (const BitLayer* layer = bits.hidden; layer != bits.hidden_end; ++layer) {
      SignBits* next = signs == both ? both + 1 : both;
      if (holds_zeros<V>(*signs, layer->words)) {
        count_by_neurons<V>(*layer, *signs, *next);
      } else {
        count_by_planes<V>(*layer, *signs, *next);
      }
      signs = next;
    }
    if (bits.last != nullptr) {
      const bool zeros = holds_zeros<V>(*signs, bits.last->words);
      for (std::size_t j = 0; j < packed.outputs; ++j) {
        out[place(j)] =
            static_cast<float>(sum_of<V>(*bits.last, j, *signs, zeros)) + packed.bias[j];
      }
      continue;
    }
    for (std::size_t j = 0; j < packed.outputs; ++j) {
      const std::uint64_t drops =
          (signs->negative[j / 64] >> j % 64 & 1) + (signs->not_positive[j / 64] >> j % 64 & 1);
      out[place(j)] = static_cast<float>(1 - static_cast<int>(drops));
    }
  }
}

}  // namespace ouro
