#include "infer/pack_bits.h"

#include <algorithm>
#include <cmath>

namespace ouro {
namespace {

constexpr std::size_t kBlockNeurons = 64 * kBlockWords;

std::size_t parts(std::size_t count, std::size_t size) { return (count + size - 1) / size; }

// Writes the low `count` bits of a number down neuron j's place in consecutive planes.
void set_planes(std::uint64_t* planes, std::size_t j, int number, std::size_t count) {
  for (std::size_t k = 0; k < count; ++k) {
    const auto bit = static_cast<std::uint64_t>(number >> k & 1);
    planes[k * kBlockWords + j % kBlockNeurons / 64] |= bit << j % 64;
  }
}

}  // namespace

PackedBits::PackedBits(const Network& network) {
  const std::vector<Layer>& layers = network.nodes;
  for (std::size_t k = 1; k + 1 < layers.size(); ++k) {
    pack_limits(layers[k], hidden_.emplace_back(pack_rows(layers[k])));
    pack_triples(layers[k], hidden_.back());
  }
  view_ = {layers.front().outputs, layers.front().parameters.first, hidden_.data(),
           hidden_.data() + hidden_.size(), nullptr};
  if (is_ternary(layers.back())) view_.last = &(last_ = pack_rows(layers.back()));
}

// Aligned to a block.
std::uint64_t* PackedBits::zeros(std::size_t words) {
  std::uint64_t* start = words_.emplace_back(words + kBlockWords).data();
  return start + (kBlockWords - reinterpret_cast<std::uintptr_t>(start) / 8 % kBlockWords);
}

BitLayer PackedBits::pack_rows(const Layer& layer) {
  const std::size_t words = parts(layer.inputs, 64);
  std::uint64_t* rows = zeros(2 * words * layer.outputs);
  std::vector<int>& nonzero = numbers_.emplace_back(layer.outputs);
  for (std::size_t j = 0; j < layer.outputs; ++j) {
    for (std::size_t i = 0; i < layer.inputs; ++i) {
      const float weight = layer.weight[j * layer.inputs + i];
      rows[2 * (j * words + i / 64)] |= std::uint64_t{weight < 0} << i % 64;
      rows[2 * (j * words + i / 64) + 1] |= std::uint64_t{weight != 0} << i % 64;
      nonzero[j] += weight != 0;
    }
  }
  return {layer.inputs, layer.outputs, words, rows, nonzero.data(), nullptr, nullptr, nullptr};
}

// With no sign of 0 among the inputs, sum <= limit just if mismatches >= (nonzero - limit) / 2.
void PackedBits::pack_limits(const Layer& layer, BitLayer& packed) {
  std::vector<int>& limits = numbers_.emplace_back();
  std::uint64_t* planes = zeros(parts(layer.outputs, kBlockNeurons) * 2 * kCountBits * kBlockWords);
  for (std::size_t j = 0; j < layer.outputs; ++j) {
    const int most = packed.nonzero[j];
    const double crossing = std::clamp<double>(-layer.bias[j], -most - 1, most + 1);
    for (const std::size_t side : {0U, 1U}) {  // Negative, and not positive.
      const bool holds_at_zero = layer.parameters.first < static_cast<float>(side);
      const double limit = holds_at_zero ? std::floor(crossing) : std::ceil(crossing) - 1;
      limits.push_back(static_cast<int>(limit));
      set_planes(planes + (j / kBlockNeurons * 2 + side) * kCountBits * kBlockWords, j,
                 (most - limits.back() + 1) / 2, kCountBits);
    }
  }
  packed.limits = limits.data();
  packed.planes = planes;
}

void PackedBits::pack_triples(const Layer& layer, BitLayer& packed) {
  const std::size_t triples = parts(layer.inputs, kChunkInputs) * kChunkInputs / 3;
  const std::size_t entry = 2 * kBlockWords;
  std::uint64_t* table = zeros(parts(layer.outputs, kBlockNeurons) * triples * 8 * entry);
  for (std::size_t j = 0; j < layer.outputs; ++j) {
    for (std::size_t first = 0; first < layer.inputs; first += 3) {
      for (std::size_t signs = 0; signs < 8; ++signs) {
        int count = 0;
        for (std::size_t i = first; i < std::min(first + 3, layer.inputs); ++i) {
          const float weight = layer.weight[j * layer.inputs + i];
          count += (signs >> (i - first) & 1) != 0 ? weight > 0 : weight < 0;
        }
        const std::size_t triple = j / kBlockNeurons * triples + first / 3;
        set_planes(table + (triple * 8 + signs) * entry, j, count, 2);
      }
    }
  }
  packed.triples = table;
}

}  // namespace ouro
