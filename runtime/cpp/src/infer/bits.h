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

// A bit for each of `count` sums, at most 64, from `Test`. Groups of sums are `step` floats apart.
template <class V, auto Test>
OURO_INLINE std::uint64_t word_of(const float* sums, std::size_t step, std::size_t count) {
  std::uint64_t word = 0;
  OURO_UNROLL
  for (std::size_t at = 0; at < 64; at += kLanes) {
    if (at >= count) break;
    word |= std::uint64_t{Test(V::load(sums + at / kLanes * step))} << at;
  }
  return word;
}

template <class V>
OURO_INLINE void take_signs(const BitLayers& bits, const float* sums, std::size_t step,
                            SignBits& out) {
  const float at_zero = bits.at_zero;
  const auto take = [&](std::size_t w, std::size_t count) {
    const float* from = sums + w * 64 / kLanes * step;
    const std::uint64_t below = word_of<V, V::negative>(from, step, count);
    std::uint64_t zero = 0;
    if (at_zero <= 0) {
      zero = ~word_of<V, V::nonzero>(from, step, count) & ~std::uint64_t{0} >> (64 - count);
    }
    out.negative[w] = at_zero < 0 ? below | zero : below;
    out.not_positive[w] = below | zero;
  };
  const std::size_t whole = bits.inputs / 64, rest = bits.inputs % 64;
  for (std::size_t w = 0; w < whole; ++w) take(w, 64);
  if (rest != 0) take(whole, rest);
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
struct BitCounters {
  using Bits = typename V::Bits;

  Bits planes[kCountBits];

  OURO_INLINE static Bits load(const std::uint64_t* from) {
    Bits bits;
    __builtin_memcpy(&bits, from, sizeof bits);
    return bits;
  }

  // With registers of 64 bytes, each of these is one instruction.
  OURO_INLINE static Bits majority(Bits a, Bits b, Bits c) {
    if constexpr (sizeof(Bits) == 64) return V::majority(a, b, c);
    return (a & b) | ((a ^ b) & c);
  }
  OURO_INLINE static Bits parity(Bits a, Bits b, Bits c) {
    if constexpr (sizeof(Bits) == 64) return V::parity(a, b, c);
    return a ^ b ^ c;
  }

  // Adds a and b to a plane, and returns the carry.
  OURO_INLINE static Bits add_to(Bits& plane, Bits a, Bits b) {
    const Bits carry = majority(a, b, plane);
    plane = parity(a, b, plane);
    return carry;
  }

  // Adds the counts of 2^Depth triples from `First` to the planes below `Depth`. What is left over
  // has the weights of planes `Depth` and `Depth + 1`.
  template <std::size_t Depth, std::size_t First>
  OURO_INLINE void add(const std::uint64_t* table, std::uint64_t signs, Bits& low, Bits& high) {
    if constexpr (Depth == 0) {
      constexpr std::size_t kEntry = 2 * kBlockWords;
      const std::uint64_t* entry = table + (signs * kEntry >> 3 * First & 7 * kEntry);
      low = load(entry + First * 8 * kEntry);
      high = load(entry + First * 8 * kEntry + kBlockWords);
    } else {
      Bits other_low, other_high;
      add<Depth - 1, First>(table, signs, low, high);
      add<Depth - 1, First + (1U << (Depth - 1))>(table, signs, other_low, other_high);
      low = add_to(planes[Depth - 1], low, other_low);
      high = add_to(low, high, other_high);
    }
  }

  OURO_INLINE void add_chunk(const std::uint64_t* table, std::uint64_t signs, std::size_t used) {
    Bits low, high;
    add<4, 0>(table, signs, low, high);
    const Bits half = planes[4] & low;
    planes[4] ^= low;
    Bits carry = add_to(planes[5], high, half);
    OURO_UNROLL
    for (std::size_t k = 6; k < kCountBits; ++k) {
      if (k >= used) break;
      const Bits next = planes[k] & carry;
      planes[k] ^= carry;
      carry = next;
    }
  }

  OURO_INLINE void store_at_least(const std::uint64_t* limits, std::size_t used,
                                  std::uint64_t* out) const {
    Bits reaches = ~Bits{};
    OURO_UNROLL
    for (std::size_t k = 0; k < kCountBits; ++k) {
      if (k >= used) break;
      reaches = majority(planes[k], ~load(limits + k * kBlockWords), reaches);
    }
    __builtin_memcpy(out, &reaches, sizeof reaches);
  }
};

template <class V>
[[gnu::noinline]] void count_by_planes(const BitLayer& layer, SignBits& in, SignBits& out) {
  constexpr std::size_t kWords = sizeof(typename V::Bits) / 8;
  constexpr std::size_t kChunkWords = kChunkInputs / 3 * 8 * 2 * kBlockWords;
  const std::size_t chunks = (layer.inputs + kChunkInputs - 1) / kChunkInputs;
  // No count or limit is above inputs + 1.
  const auto used = static_cast<std::size_t>(64 - __builtin_clzll(layer.inputs + 1));
  in.negative[layer.words] = 0;
  for (std::size_t word = 0; word * 64 < layer.outputs; word += kWords) {
    const std::size_t block = word / kBlockWords, within = word % kBlockWords;
    const std::uint64_t* table = layer.triples + block * chunks * kChunkWords + within;
    BitCounters<V> counters{};
    for (std::size_t first = 0; first < layer.inputs; first += kChunkInputs, table += kChunkWords) {
      const std::uint64_t* from = in.negative + first / 64;
      counters.add_chunk(table, from[0] >> first % 64 | from[1] << 1 << (63 - first % 64), used);
    }
    const std::uint64_t* limits = layer.planes + block * 2 * kCountBits * kBlockWords + within;
    counters.store_at_least(limits, used, out.negative + word);
    counters.store_at_least(limits + kCountBits * kBlockWords, used, out.not_positive + word);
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
