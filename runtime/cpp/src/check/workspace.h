// What `refresh` notes about the layers that it has passed, to bound later ones quickly.
#pragma once

#include <cstddef>
#include <vector>

#include "check/bounds.h"

namespace ouro {

struct Bounds::Workspace {
  // A neuron whose value is not always 0, between two lines:
  // under z + under_at <= act(z) <= over z + over_at, but for rounding that is a share of `size`.
  struct Live {
    std::size_t index;
    double under, under_at, over, over_at;
  };

  static constexpr std::size_t kLanes = 8;  // The most bounds that are carried back at once.

  std::vector<Live> live;                  // Layer after layer, starting with the inputs.
  std::vector<std::size_t> first_live{0};  // Where each of those starts, and where the last ends.
  std::vector<std::size_t> open;
  std::vector<double> on_sums, on_values;  // A vector of multiples for each neuron.
};

}  // namespace ouro
