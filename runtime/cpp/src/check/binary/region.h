// A binary network over one region: which values are fixed there, and what holds for the others.
//
// Every value that is not fixed is a variable from -1 to 1. Input i is middle + radius * variable,
// and a neuron's variable is its sign. Variables of depth 0 are the inputs, and those of depth
// k + 1 the open neurons of layer k.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "bundle/bundle.h"
#include "check/box.h"
#include "check/work.h"

namespace ouro::binary {

// Of the variables one depth up.
struct Sum {
  double constant = 0;
  std::vector<double> slopes;
};

// Where its sign is above -1 the sum is in `above`, and where it is below 1, in `below`.
struct OpenNeuron {
  Sum sum;
  Interval above, below;
};

// What inference returns is within `rounding` of the sum.
struct Output {
  Sum sum;
  double rounding = 0;
};

// It holds the spec's ball.
struct Sphere {
  explicit Sphere(const Ball& ball);

  std::vector<double> centre;
  double radius = 0;
};

struct Region {
  std::vector<double> middle, radius;
  std::vector<std::vector<OpenNeuron>> layers;
  std::vector<Output> outputs;

  std::size_t width(std::size_t depth) const {
    return depth == 0 ? middle.size() : layers[depth - 1].size();
  }
};

// Throws unless overflow is excluded on the box.
void exclude_overflow(const Bundle& bundle, const Box& box, Work& work);

// For each neuron of a layer, its sign if that is fixed.
using Signs = std::vector<std::optional<double>>;

// The part of `box` that is in `sphere`, and where the first layer has the `assumed` signs. `open`
// has a flag for each hidden neuron, layer after layer. There is no result unless all the other
// neurons are assumed or shown to be fixed.
std::optional<Region> region_of(const Bundle& bundle, const Box& box,
                                const std::optional<Sphere>& sphere, const Signs& assumed,
                                const std::vector<bool>& open, Work& work);

}  // namespace ouro::binary
