// The checked weights as an ONNX model, in memory.
//
// It has one Gemm and one activation for each layer. The centre is subtracted beforehand, so that
// it cannot be folded into a bias. Graph rewrites, TF32, fp16, bfloat16, int8, sparsity and
// TensorRT's caches are off, and a node that a GPU provider cannot take fails the load.
#pragma once

#include <string>

#include "network.h"

namespace ouro::onnx {

constexpr const char* kInputName = "input";
constexpr const char* kOutputName = "output";

// The graph takes inputs that are already centred. Given that subtraction, a vendor could fold it
// into the first biases, and the rounding term does not cover that.
std::string write_graph(const Network& network);

}  // namespace ouro::onnx
