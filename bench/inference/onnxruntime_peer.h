// ONNX Runtime on one thread, set up to be as fast as its C++ API allows.
#pragma once

#include <onnxruntime_cxx_api.h>

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string>

namespace peer {

// The model has one input and one output, each [rows, width] with a free number of rows.
class Session {
 public:
  explicit Session(const char* path) {
    setenv("ORT_DISABLE_TELEMETRY", "1", 1);
    environment_ = Ort::Env(ORT_LOGGING_LEVEL_ERROR, "inference");
    environment_.DisableTelemetryEvents();
    Ort::SessionOptions options;
    options.SetIntraOpNumThreads(1);
    options.SetInterOpNumThreads(1);
    options.SetGraphOptimizationLevel(ORT_ENABLE_ALL);
    session_ = Ort::Session(environment_, path, options);
  }

  Ort::Session& get() { return session_; }

 private:
  Ort::Env environment_{nullptr};
  Ort::Session session_{nullptr};
};

// A run on tensors that were made beforehand, over the caller's arrays. There are two ways to start
// it: with names, or with an IoBinding.
class Call {
 public:
  Call(Session& session, float* in, std::size_t inputs, float* out, std::size_t outputs,
       std::size_t rows)
      : session_(session.get()),
        input_name_(session_.GetInputNames().at(0)),
        output_name_(session_.GetOutputNames().at(0)),
        input_(tensor(in, rows, inputs, session_.GetInputTypeInfo(0))),
        output_(tensor(out, rows, outputs, session_.GetOutputTypeInfo(0))),
        binding_(session_) {
    binding_.BindInput(input_name_.c_str(), input_);
    binding_.BindOutput(output_name_.c_str(), output_);
  }

  void run(bool bound) {
    if (bound) return session_.Run(options_, binding_);
    const char* input_name = input_name_.c_str();
    const char* output_name = output_name_.c_str();
    session_.Run(options_, &input_name, &input_, 1, &output_name, &output_, 1);
  }

 private:
  static Ort::Value tensor(float* values, std::size_t rows, std::size_t width,
                           const Ort::TypeInfo& declared) {
    const auto memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
    auto shape = declared.GetTensorTypeAndShapeInfo().GetShape();
    shape.at(0) = static_cast<std::int64_t>(rows);
    return Ort::Value::CreateTensor<float>(memory, values, rows * width, shape.data(),
                                           shape.size());
  }

  Ort::Session& session_;
  Ort::RunOptions options_;
  std::string input_name_, output_name_;
  Ort::Value input_, output_;
  Ort::IoBinding binding_;
};

}  // namespace peer
