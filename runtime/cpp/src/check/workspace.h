// What `Bounds::refresh` notes about the nodes that it has passed, to bound later ones quickly.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "check/dense.h"
#include "check/marks.h"

namespace ouro {

struct Workspace {
  // An input, or a neuron whose value is not always 0, between two lines:
  // under z + under_at <= act(z) <= over z + over_at, but for rounding that is a share of `size`.
  struct Live {
    std::size_t index;  // In its node.
    double under, under_at, over, over_at;
  };

  static constexpr std::size_t kLanes = 8;  // The most bounds that are carried back at once.
  static constexpr std::uint32_t kDead = UINT32_MAX;

  std::vector<Live> live;               // The inputs, and then node after node.
  std::vector<std::size_t> first_live;  // Where each of those starts, and where the last ends.
  std::vector<std::uint32_t> slots;     // For each value, its place in `live`; or kDead.
  std::vector<std::vector<Dense::Column>> columns;  // For each node, the live values that it reads.
  std::vector<std::size_t> live_columns;            // How many those are, without repeats.

  // For each origin, whether the bounds that are being carried back can have multiples of it.
  std::vector<char> reached;

  // A vector of multiples for each sum of one node, and for each of `live`. Between two bounds,
  // `on_values` is all zeros.
  std::vector<double> on_sums, on_values;
  // In a graph with more than dense nodes, where a sum may depend on few values: each place in
  // `on_values` that those bounds have added to.
  Marks touched;

  // These are only kept so that they need not be allocated again.
  std::vector<std::size_t> open, in_play;
  std::vector<double> multiples;
  std::vector<Interval> read;
  std::vector<Node::Sum> sums;
};

}  // namespace ouro
