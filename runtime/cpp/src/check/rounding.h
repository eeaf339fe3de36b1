// The checker's floating-point ground: a known mode, and operations that round outwards.
//
// All checking runs in round-to-nearest. Each operation below finds its own rounding error exactly
// and steps outwards only if it has to, so an exact result stays exact.
#pragma once

#include <cfenv>
#include <cfloat>
#include <cmath>
#include <limits>

#if defined(__SSE2__)
#include <xmmintrin.h>
#endif

#include "error.h"

#if defined(__FAST_MATH__) || __FINITE_MATH_ONLY__ || defined(__ASSOCIATIVE_MATH__) || \
    defined(__RECIPROCAL_MATH__) || FLT_EVAL_METHOD != 0
#error "The checker needs plain IEEE 754 arithmetic: no -ffast-math or part of it, and no x87."
#endif

namespace ouro {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Round to nearest, keep subnormals, trap nothing; and put the caller's mode back at the end.
class DefaultFloatMode {
 public:
  DefaultFloatMode() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
    const volatile double one = 1, small = 0x1p-60, least = DBL_MIN;
    const volatile double subnormal = least / 4;
    if (one + small != one || one - small != one || subnormal * 4 != least) {
      std::fesetenv(&saved_);
      throw Error(OURO_ERROR_UNSUPPORTED, "the default floating-point mode could not be set");
    }
  }
  ~DefaultFloatMode() { std::fesetenv(&saved_); }
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;

 private:
  std::fenv_t saved_{};
};

// An x86 core may take a hundred times as long over a subnormal double, so tiny weights could make
// the work limit mean hours. While this lives, such a result becomes 0. It is for code that gives
// away kUnderflow (node.h), and not for the exact operations below.
class FlushedResults {
#if defined(__SSE2__)
 public:
  FlushedResults() { _mm_setcsr(saved_ | _MM_FLUSH_ZERO_ON); }
  ~FlushedResults() { _mm_setcsr(saved_); }
  FlushedResults(const FlushedResults&) = delete;
  FlushedResults& operator=(const FlushedResults&) = delete;

 private:
  unsigned saved_ = _mm_getcsr();
#endif
};

// Through memory, because GCC 12's vectoriser deletes a pair of conversions to float and back.
inline float to_float32(double x) {
  const volatile auto rounded = static_cast<float>(x);
  return rounded;
}

// Finite, and not subnormal.
inline bool is_plain(float value) { return value == 0 || std::isnormal(value); }

// `error` has the sign of (exact result - rounded), or is NaN where that is not known.
inline double raised(double rounded, double error) {
  return error <= 0 ? rounded : std::nextafter(rounded, kInfinity);
}

constexpr double kNearUnderflow = 0x1p-900;  // Below this, fma may not hold the error exactly.

inline double add_up(double a, double b) {
  const double sum = a + b, b_part = sum - a;
  return raised(sum, (a - (sum - b_part)) + (b - b_part));  // Knuth's two-sum.
}

inline double multiply_up(double a, double b) {
  const double product = a * b;
  if (a == 0 || b == 0) return product;
  return raised(product, std::abs(product) < kNearUnderflow ? 1 : std::fma(a, b, -product));
}

inline double divide_up(double a, double positive) {
  const double quotient = a / positive;
  if (a == 0) return quotient;
  const bool tiny = std::abs(a) < kNearUnderflow || std::abs(quotient) < kNearUnderflow;
  return raised(quotient, tiny ? 1 : std::fma(-quotient, positive, a));
}

inline double add_down(double a, double b) { return -add_up(-a, -b); }
inline double multiply_down(double a, double b) { return -multiply_up(-a, b); }
inline double divide_down(double a, double positive) { return -divide_up(-a, positive); }

}  // namespace ouro
