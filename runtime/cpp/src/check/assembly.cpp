#include "check/assembly.h"

#include <algorithm>
#include <utility>

#include "check/loops/curves.h"
#include "check/twins.h"
#include "error.h"

namespace ouro {
namespace {

constexpr std::size_t kMaxSteps = 16384;
constexpr std::size_t kMaxTerms = std::size_t{1} << 20;  // Of one node of rows.
// Of a whole graph, which may hold a network many times. These bound its memory to about 1 GB.
constexpr std::size_t kMostWeights = std::size_t{1} << 25, kMostValues = std::size_t{1} << 20;

// The identity, for sums that are rounded as often as those of that curve.
std::unique_ptr<const Curve> before(const Curve& curve) {
  auto same = std::make_unique<bounded::Linear>(Parameters{});
  same->roundings = curve.roundings;
  same->flushes = curve.flushes;
  return same;
}

std::unique_ptr<const Curve> curve_for(const Layer& layer, const Step& step) {
  if (step.shape == Step::Shape::kState) return std::make_unique<State>();
  if (step.shape == Step::Shape::kSine) return std::make_unique<Sine>();
  if (!step.points.x.empty()) return std::make_unique<Polyline>(step.points);
  return curve_of(layer, step.arithmetic != Arithmetic::kReal);
}

std::unique_ptr<Node> node_of(const Layer& layer, const Step& step) {
  std::unique_ptr<const Curve> curve = curve_for(layer, step);
  std::unique_ptr<Node> node;
  switch (step.role) {
    case Step::Role::kApart:
      return std::make_unique<Apart>(layer, step.weight, std::move(curve));
    case Step::Role::kTwin:
      return std::make_unique<Twin>(layer, step.weight, std::move(curve));
    case Step::Role::kAffine:
      node = std::make_unique<Affine>(layer, step.weight, step.bias);
      break;
    case Step::Role::kSums:
      curve = before(*curve);
      [[fallthrough]];
    case Step::Role::kOwn:
      node = make_node(layer, step.arithmetic, step.dropped);
  }
  node->use(std::move(curve));
  return node;
}

}  // namespace

std::vector<std::unique_ptr<Node>> Assembly::nodes() const {
  std::vector<std::unique_ptr<Node>> made;
  made.reserve(steps.size());
  for (const Step& step : steps) made.push_back(node_of(graph.nodes[made.size()], step));
  return made;
}

Assembler::Assembler(Assembly& made, std::size_t inputs, Work& work)
    : work_(work), assembly_(made), values_(inputs) {
  made.graph.centre.resize(inputs);
}

Assembler::Value Assembler::add(Layer layer, Step step) {
  std::vector<Step>& steps = assembly_.steps;
  if (steps.size() == kMaxSteps) throw Error(OURO_ERROR_LIMIT, "too many inputs or nodes");
  weights_ += layer.weight.size() + layer.columns.size() + step.points.x.size();
  if (weights_ > kMostWeights || values_ + layer.outputs > kMostValues) {
    throw Error(OURO_ERROR_LIMIT, "the runs of the network have too many weights or neurons");
  }
  work_.spend(16 * layer.weight.size() + 256 * (layer.columns.size() + layer.outputs) +
              256 * step.points.x.size() + 16 * steps.size() + 4096);
  const auto first = static_cast<Value>(values_);
  layer.bias.resize(layer.outputs);
  values_ += layer.outputs;
  assembly_.graph.nodes.push_back(std::move(layer));
  steps.push_back(std::move(step));
  return first;
}

// A short row is filled up with weights of 0.
Assembler::Value Assembler::add_rows(const std::vector<Row>& rows, Step step, const Layer& like) {
  Layer layer{0, rows.size(), {}, {}, like.activation, like.parameters};
  layer.op = Operator::kSparse;
  for (const Row& row : rows) layer.inputs = std::max(layer.inputs, row.columns.size());
  if (layer.inputs * layer.outputs > kMaxTerms) throw Error(OURO_ERROR_LIMIT, "too many terms");
  bool deviates = false;
  for (const Row& row : rows) {
    layer.columns.insert(layer.columns.end(), row.columns.begin(), row.columns.end());
    step.weight.insert(step.weight.end(), row.weights.begin(), row.weights.end());
    const std::size_t more = layer.inputs - row.columns.size();
    layer.columns.insert(layer.columns.end(), more, row.columns.front());
    step.weight.insert(step.weight.end(), more, 0);
    step.bias.push_back(row.bias);
    layer.deviation.push_back(row.deviation);
    deviates = deviates || row.deviation.share > 0 || row.deviation.amount > 0;
  }
  if (!deviates) layer.deviation.clear();
  return add(std::move(layer), std::move(step));
}

Assembler::Value Assembler::add_curve(const Row& row, const Points& points) {
  return add_rows({row}, {Step::Role::kAffine, {}, {}, points});
}

Assembler::Values Assembler::add_network(const Bundle& bundle, Values values,
                                         const std::function<Value(Layer, Step)>& add_node) {
  const Wiring wiring(bundle.network);
  for (std::size_t k = 0; k < bundle.network.nodes.size(); ++k) {
    Layer layer = bundle.network.nodes[k];
    for (Value& column : layer.columns) column = values[column];
    layer.sources.clear();
    for (std::size_t n = 0; layer.is_dense() && n < layer.inputs; ++n) {
      const Value value = values[wiring.reads(k)[n]];
      if (n == 0 || value != layer.sources.back().first + layer.sources.back().count) {
        layer.sources.push_back({value, 0});
      }
      ++layer.sources.back().count;
    }
    const Value first = add_node(
        std::move(layer), {Step::Role::kOwn, {}, {}, {}, bundle.arithmetic, bundle.dropped(k)});
    for (Value j = 0; j < bundle.network.nodes[k].outputs; ++j) values.push_back(first + j);
  }
  return {values.end() - static_cast<std::ptrdiff_t>(bundle.network.outputs()), values.end()};
}

}  // namespace ouro
