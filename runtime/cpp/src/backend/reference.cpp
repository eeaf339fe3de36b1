#include "backend/reference.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "check/node.h"
#include "check/rounding.h"
#include "error.h"

namespace ouro {

// Encloses what float32 arithmetic in any order makes of a row, by the checker's own intervals. No
// proof rests on this: it only decides when a back end is refused.
class Reference::AnyOrder {
 public:
  explicit AnyOrder(Network network) : network_(std::move(network)), wiring_(network_) {
    for (const Layer& layer : network_.nodes)
      nodes_.push_back(make_node(layer, Arithmetic::kFloat32));
  }

  std::vector<Interval> enclose(const float* row) const {
    std::vector<Interval> values, read;
    for (std::size_t i = 0; i < network_.inputs(); ++i) {
      const float centred = row[i] - network_.centre[i];
      values.push_back({centred, centred});
    }
    std::vector<Node::Sum> sums;
    for (std::size_t k = 0; k < nodes_.size(); ++k) {
      read.clear();
      for (const std::size_t value : wiring_.reads(k)) read.push_back(values[value]);
      nodes_[k]->enclose(read, sums);
      for (const Node::Sum& sum : sums) {
        // Only a proof over the reals lets a sum overflow, and it promises nothing then.
        if (!(sum.size < kMaxSize)) return {network_.outputs(), Interval{-kInfinity, kInfinity}};
        values.push_back(nodes_[k]->curve().image(sum.range));
      }
    }
    return {values.end() - static_cast<std::ptrdiff_t>(sums.size()), values.end()};
  }

 private:
  Network network_;
  Wiring wiring_;
  std::vector<std::unique_ptr<Node>> nodes_;
};

bool same_bits(float a, float b) {
  return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
}

bool Expected::admits(float answer) const {
  const bool overflows = low == -kInfinity;
  return same_bits(answer, native) || (low <= answer && answer <= high) || overflows;
}

Reference::Reference(const Network& network, Engine native, BackendKind kind)
    : native_(std::move(native)),
      outputs_(network.outputs()),
      any_order_(kind == BackendKind::kAnyOrder ? std::make_shared<AnyOrder>(network) : nullptr) {}

std::vector<float> Reference::native_answers(const float* row) const {
  std::vector<float> answers(outputs_);
  if (native_.infer(row, answers.data()) != OURO_OK) {
    throw Error(OURO_ERROR_PRECISION, "the back end answered a row that the native guard refuses");
  }
  return answers;
}

std::vector<Expected> Reference::expected(const float* row) const {
  const std::vector<float> native = native_answers(row);
  const std::vector<Interval> spans = any_order_
                                          ? any_order_->enclose(row)
                                          : std::vector(outputs_, Interval{kInfinity, -kInfinity});
  std::vector<Expected> all(outputs_);
  for (std::size_t j = 0; j < outputs_; ++j) all[j] = {native[j], spans[j].low, spans[j].high};
  return all;
}

bool Reference::agrees(const float* row, const float* answers) const {
  const std::vector<float> native = native_answers(row);
  if (std::equal(native.begin(), native.end(), answers, same_bits)) return true;
  const std::vector<Expected> all = expected(row);
  return std::equal(all.begin(), all.end(), answers,
                    [](const Expected& wanted, float answer) { return wanted.admits(answer); });
}

}  // namespace ouro
