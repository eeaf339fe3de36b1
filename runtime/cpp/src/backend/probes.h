// Tests, run at load, that expose arithmetic which is not plain float32. They cannot prove it is.
//
// Three networks with the model's shapes and activations must give known bits. Then the model
// itself runs on 61 rows of its domain, and is compared with the native path. A vendor picks its
// kernel by the size of the batch. So ONNX Runtime only gets batches that are a power of two,
// padded if need be, up to 512 rows on a CPU and 65,536 on a GPU, and every such size is probed.
// TensorRT tunes each of the four engines by itself: the exact probes then speak for its settings,
// and only the comparison for the model's own engine.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <vector>

#include "backend/executor.h"
#include "backend/reference.h"
#include "infer/engine.h"
#include "network.h"

namespace ouro {

using MakeExecutor = std::function<std::unique_ptr<const Executor>(const Network&, const Guard&)>;

// Runs networks with the model's shapes and activations, whose answers are the same bits in every
// order of operations. Throws OURO_ERROR_PRECISION for any other bits.
void probe_arithmetic(const Network& model, const MakeExecutor& make);

// Runs the model itself on rows from its domain. Throws OURO_ERROR_PRECISION unless `reference`
// admits every answer.
void probe_model(const Executor& executor, const Guard& guard, const Reference& reference);

// Rows that `guard` admits as they are. They are the same on every call.
std::vector<float> rows_within(const Guard& guard, std::size_t rows);

}  // namespace ouro
