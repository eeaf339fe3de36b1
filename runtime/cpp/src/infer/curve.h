// An activation, as it is computed. Each has a file in curves/, with a function
//
//   template <class V> static V of(const V& sums, const Parameters&)
//
// over the vector type of a CPU kernel (scalar.cpp) or of CUDA. A NaN must stay a NaN, so that an
// overflow cannot pass for an answer.
#pragma once

#include "network.h"

#ifdef __CUDACC__
#define OURO_STEPS __device__ __forceinline__
#else
#define OURO_STEPS [[gnu::always_inline]] inline
#endif

namespace ouro::computed {

// How a back end that reads ONNX computes it, to within what the checker allows.
struct OnnxForm {
  const char* op = nullptr;         // Empty for no node; null if no form is covered by the proof.
  const char* attribute = nullptr;  // For its one parameter. Otherwise they are inputs.
};

// What a curve has unless it says otherwise.
struct Curve {
  static constexpr bool kIsLong = false;      // Too long to copy into each loop that needs it.
  static constexpr bool kGivesZeros = false;  // So many that the next layer should skip them.
  static constexpr OnnxForm kOnnx{};

  // Parameters for a probe of a back end, which let values near 1 through and use every bit.
  // `drawn` has two such numbers, between 1 and 2.
  static constexpr Parameters for_probe(Parameters own, Parameters /*drawn*/) { return own; }
};

}  // namespace ouro::computed
