#include "check/node.h"

#include "check/dense.h"
#include "check/maximum.h"
#include "check/product.h"
#include "check/sparse.h"

namespace ouro {

std::unique_ptr<Node> make_node(const Layer& layer, Arithmetic arithmetic, double dropped) {
  switch (layer.op) {
    case Operator::kSparse:
      return std::make_unique<Sparse>(layer, arithmetic);
    case Operator::kProduct:
      return std::make_unique<Product>(layer, arithmetic);
    case Operator::kMax:
    case Operator::kLogSum:
      return std::make_unique<Maximum>(layer, arithmetic);
    case Operator::kDense:
      break;
  }
  return std::make_unique<Dense>(layer, arithmetic, dropped);
}

}  // namespace ouro
