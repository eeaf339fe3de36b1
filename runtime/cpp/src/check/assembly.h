// A graph that the checker puts together itself, around one or more runs of a network.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "bundle/bundle.h"
#include "check/node.h"
#include "check/polyline.h"
#include "check/work.h"

namespace ouro {

// What a node of the graph has beside its Layer.
struct Step {
  enum class Role {
    kOwn,     // A node of a network, as it is.
    kSums,    // The same, without its curve.
    kAffine,  // These have the numbers below in place of the layer's. See twins.h.
    kApart,
    kTwin,
  };
  enum class Shape { kOwn, kState, kSine };  // Another curve than the layer's: see loops/curves.h.

  static Step of(Shape shape) { return {Role::kAffine, {}, {}, {}, Arithmetic::kReal, 0, shape}; }

  Role role = Role::kAffine;
  std::vector<double> weight{}, bias{};
  Points points{};  // If it has any, they take the place of the layer's curve.
  Arithmetic arithmetic = Arithmetic::kReal;  // Of the network that its sums or its curve are from.
  double dropped = 0;
  Shape shape = Shape::kOwn;
};

struct Assembly {
  std::vector<std::unique_ptr<Node>> nodes() const;  // This must outlive them.

  Network graph;
  std::vector<Step> steps;
};

class Assembler {
 protected:
  using Value = std::uint32_t;  // Of the graph.
  using Values = std::vector<Value>;

  struct Row {
    Values columns;
    std::vector<double> weights;
    double bias = 0;
    Deviation deviation{};
  };

  Assembler(Assembly& made, std::size_t inputs, Work& work);

  // Each adds one node, and returns the first of its values.
  Value add(Layer layer, Step step);
  Value add_rows(const std::vector<Row>& rows, Step step = {}, const Layer& like = {});
  Value add_curve(const Row& row, const Points& points);

  // One run, from what its first node reads to its outputs. `add_node` is as `add`.
  Values add_network(const Bundle& bundle, Values values,
                     const std::function<Value(Layer, Step)>& add_node);

  std::size_t values() const { return values_; }  // So far.

  Work& work_;

 private:
  Assembly& assembly_;
  std::size_t values_, weights_ = 0;
};

}  // namespace ouro
