// The weights that the checker proves things about and that the kernels run.
//
// A network is a list of nodes over one numbering of values: the inputs come first, and then the
// outputs of each node in turn. A node reads only values that come before its own.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "listed/curves.h"

namespace ouro {

constexpr std::size_t kMaxWidth = 4096;  // Of the input and a dense node, and the terms of any sum.
constexpr std::size_t kMaxSparseWidth = 32768;  // Of the other nodes.
constexpr std::size_t kMaxLayers = 64;          // Of a chain.
constexpr std::size_t kMaxNodes = 1024;
constexpr std::size_t kMaxValues = (kMaxLayers + 1) * kMaxWidth;

#define OURO_ENUMERATOR(Type, name) k##Type,
#define OURO_NAME(Type, name) name,
enum class Activation { OURO_EACH_CURVE(OURO_ENUMERATOR) };
inline constexpr const char* kActivationNames[] = {OURO_EACH_CURVE(OURO_NAME)};
#undef OURO_ENUMERATOR
#undef OURO_NAME

constexpr const char* name_of(Activation activation) {
  return kActivationNames[static_cast<std::size_t>(activation)];
}

enum class Arithmetic { kFloat32, kInt, kReal };

// Of an activation. Its file in check/curves says how many it takes, and what they mean.
struct Parameters {
  float first = 0;
  float second = 0;
};

// How far a sum may be from its exact value in the file that the network was imported from: this
// share of the sizes of its terms, and this amount. It only widens what a proof must cover.
struct Deviation {
  float share = 0;  // Neither is negative.
  float amount = 0;
};

struct Span {  // Of values, by their numbers.
  std::size_t first = 0;
  std::size_t count = 0;
};

// How a node makes its sums.
enum class Operator {
  kDense,   // weight * sources + bias
  kSparse,  // The same, where each sum reads the values in its own row of `columns`.
  // The rest have no weights, and their biases are 0.
  kProduct,  // The product of the two values in that row.
  // Of the first two values in that row, a and b. The third is the same row's in the node before
  // it, which gives relu(a - b) or softplus(a - b) to no other node: it is there for the proof.
  kMax,
  kLogSum,  // log(e^a + e^b)
};
inline constexpr const char* kOperatorNames[] = {"dense", "sparse", "product", "max", "log-sum"};

// A node: its sums, and then the curve that each of them goes through.
struct Layer {
  std::size_t inputs = 0;  // Of each sum.
  std::size_t outputs = 0;
  std::vector<float> weight;  // [outputs][inputs]
  std::vector<float> bias;    // [outputs]
  Activation activation = Activation::kLinear;
  Parameters parameters{};
  std::vector<Deviation> deviation{};  // [outputs], or empty.
  // In order, and with no value twice. If it is empty, the node reads all of the one before it.
  std::vector<Span> sources{};
  Operator op = Operator::kDense;
  std::vector<std::uint32_t> columns{};  // [outputs][inputs], in place of `sources`.

  bool is_dense() const { return op == Operator::kDense; }
  bool has_weights() const { return op <= Operator::kSparse; }
  bool has_gaps() const { return op >= Operator::kMax; }
  bool follows() const { return is_dense() && sources.empty(); }
};

// Its values start with x - centre, and its outputs are the last node's. Every number is finite.
struct Network {
  std::vector<float> centre;
  std::vector<Layer> nodes;  // At least one.

  std::size_t inputs() const { return centre.size(); }
  std::size_t outputs() const { return nodes.back().outputs; }

  bool is_chain() const {
    return std::all_of(nodes.begin(), nodes.end(), [](const Layer& n) { return n.follows(); });
  }

  // Then it is a chain, every layer but the last is a sign, the last is linear, and those between
  // the first and the last are ternary. Their sums are exact, and no bias of theirs is subnormal.
  bool is_binary() const { return nodes.front().activation == Activation::kSign; }
};

inline bool is_ternary(const Layer& layer) {
  return std::all_of(layer.weight.begin(), layer.weight.end(),
                     [](float weight) { return weight == -1 || weight == 0 || weight == 1; });
}

// The numbers of the values that each node of a well-formed network reads and gives. A node with
// `columns` reads those, and so may read a value many times.
class Wiring {
 public:
  explicit Wiring(const Network& network) : first_{network.inputs()} {
    for (const Layer& node : network.nodes) {
      std::vector<std::size_t>& reads = reads_.emplace_back();
      reads.reserve(node.inputs);
      reads.assign(node.columns.begin(), node.columns.end());
      const std::vector<Span> before{{first_.back() - node.inputs, node.inputs}};
      for (const Span& span : node.follows() ? before : node.sources) {
        for (std::size_t n = 0; n < span.count; ++n) reads.push_back(span.first + n);
      }
      first_.push_back(first_.back() + node.outputs);
    }
  }

  std::size_t values() const { return first_.back(); }
  std::size_t first(std::size_t node) const { return first_[node]; }
  const std::vector<std::size_t>& reads(std::size_t node) const { return reads_[node]; }

  // 0 for an input, and otherwise 1 more than the node that gives the value.
  std::size_t origin(std::size_t value) const {
    return static_cast<std::size_t>(std::upper_bound(first_.begin(), first_.end(), value) -
                                    first_.begin());
  }

 private:
  std::vector<std::size_t> first_;
  std::vector<std::vector<std::size_t>> reads_;
};

}  // namespace ouro
