// Lays out the layers of a binary network for bits.h.
#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "infer/plan.h"

namespace ouro {

class PackedBits {
 public:
  explicit PackedBits(const Network& network);
  PackedBits(const PackedBits&) = delete;
  PackedBits& operator=(const PackedBits&) = delete;

  const BitLayers& layers() const { return view_; }

 private:
  BitLayer pack_rows(const Layer& layer);
  void pack_limits(const Layer& layer, BitLayer& packed);
  void pack_triples(const Layer& layer, BitLayer& packed);
  std::uint64_t* zeros(std::size_t words);

  BitLayers view_{};
  std::vector<BitLayer> hidden_;
  BitLayer last_{};
  std::deque<std::vector<std::uint64_t>> words_;
  std::deque<std::vector<int>> numbers_;
};

}  // namespace ouro
