/* The float32 evaluator of exported C: the runtime's order of operations, with no library call. */
#ifndef OUROBOROS_FLOAT_EVALUATOR_H
#define OUROBOROS_FLOAT_EVALUATOR_H

#include <float.h>
#include <stdint.h>

#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || defined(__NO_SIGNED_ZEROS__) || \
    defined(__RECIPROCAL_MATH__) || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__) || \
    defined(_M_FP_FAST)
#error "The proof does not cover -ffast-math, nor its parts: compile this file without them."
#endif
/* 16 says only that _Float16 is not widened. */
#if FLT_MANT_DIG != 24 || DBL_MANT_DIG != 53 || (FLT_EVAL_METHOD != 0 && FLT_EVAL_METHOD != 16)
#error "The proof needs IEEE 754 float and double with no extra precision: on x86, use SSE2."
#endif

/* Clang has no macro for -fassociative-math. With it, the optimiser takes this sum for x. */
#if defined(__clang__)
#if __has_attribute(error)
__attribute__((error("The proof does not cover -ffast-math, nor its parts.")))
#endif
void ouro_float_compiled_with_fast_math(void);

static inline void ouro_float_refuse_reordering(float x) {
  union {
    float value;
    uint32_t bits;
  } before, after;
  before.value = x;
  after.value = (x + 0x1p30f) - 0x1p30f;
  if (__builtin_constant_p(before.bits - after.bits)) ouro_float_compiled_with_fast_math();
}
#else
static inline void ouro_float_refuse_reordering(float x) { (void)x; }
#endif

typedef struct ouro_float_input {
  float low, high, centre;
  int whole; /* 2 for a category, which is never clamped. */
} ouro_float_input;

/* Makes ouro_float_all_NAME, which applies the curve ouro_float_NAME to many values. */
#define OURO_FLOAT_CURVE(NAME)                                                                  \
  static void ouro_float_all_##NAME(float* values, uint32_t count, float first, float second) { \
    const float parameters[2] = {first, second};                                                \
    uint32_t j;                                                                                 \
    for (j = 0; j < count; ++j) values[j] = ouro_float_##NAME(values[j], parameters);           \
  }

typedef struct ouro_float_layer {
  uint32_t inputs, outputs;
  void (*activate)(float* values, uint32_t count, float first, float second);
  float parameters[2];
  const float* weight; /* [inputs][outputs] */
  const float* bias;
  /* In place of ternary weights on signs: [outputs][words of inputs][is negative, is not zero] */
  const uint64_t* bits;
  /* Places in the scratch: where it reads, and where it writes. It may first gather what it reads
   * from some stretches, as [spans][start, count]. */
  uint32_t from, to, span_count;
  const uint32_t* spans;
  /* For sums that each read their own places: [outputs][inputs], as the weights then are. With no
   * weights, each is a function of two. */
  const uint16_t* places;
  float (*of_two)(float a, float b);
} ouro_float_layer;

typedef struct ouro_float_network {
  uint32_t input_count, layer_count;
  const ouro_float_input* inputs;
  const ouro_float_layer* layers;
  /* If the domain is a union: a tree in preorder, whose leaves are its boxes. */
  uint32_t node_count;
  const float* hulls; /* [nodes][inputs][low, high] */
  const uint32_t* subtree_sizes;
} ouro_float_network;

/* a * b + c, rounded once. */
static inline float ouro_float_fma(float a, float b, float c) {
#if defined(__GNUC__) && (defined(__FP_FAST_FMAF) || defined(__FMA__) || defined(__aarch64__))
  return __builtin_fmaf(a, b, c);
#else
  /* The product is exact in a double. The sum is rounded to odd, which makes the second rounding
   * harmless (Boldo and Melquiond, 2008). */
  const double product = (double)a * (double)b, addend = (double)c;
  union {
    double value;
    uint64_t bits;
  } sum;
  double part, error;
  sum.value = product + addend;
  part = sum.value - product;
  error = (product - (sum.value - part)) + (addend - part);
  if (error < 0 || error > 0) sum.bits = (sum.bits - ((error < 0) != (sum.value < 0))) | 1;
  return (float)sum.value;
#endif
}

/* Without the instruction, the builtin would be a library call. */
static inline int ouro_float_count_ones(uint64_t word) {
#if defined(__GNUC__) && (defined(__POPCNT__) || (defined(__aarch64__) && defined(__ARM_NEON)))
  return __builtin_popcountll(word);
#else
  word -= word >> 1 & UINT64_C(0x5555555555555555);
  word = (word & UINT64_C(0x3333333333333333)) + (word >> 2 & UINT64_C(0x3333333333333333));
  word = (word + (word >> 4)) & UINT64_C(0x0F0F0F0F0F0F0F0F);
  word += word >> 8;
  word += word >> 16;
  return (int)((word + (word >> 32)) & 127);
#endif
}

/* A product is 0 unless both sides are not, and then -1 just where their sign bits differ. */
static inline void ouro_float_run_bits(const ouro_float_layer* layer, const float* restrict from,
                                       float* restrict to) {
  const uint32_t inputs = layer->inputs, words = (inputs + 63) / 64;
  const uint64_t* restrict row = layer->bits;
  uint64_t negative[64], nonzero[64];
  uint32_t i, j, w;
  for (w = 0; w < words; ++w) {
    uint64_t below = 0, any = 0;
    for (i = inputs < 64 * w + 64 ? inputs : 64 * w + 64; i > 64 * w; --i) {
      below = below << 1 | (from[i - 1] < 0);
      any = any << 1 | (from[i - 1] != 0);
    }
    negative[w] = below;
    nonzero[w] = any;
  }
  for (j = 0; j < layer->outputs; ++j) {
    int sum = 0;
    for (w = 0; w < words; ++w, row += 2) {
      const uint64_t both = nonzero[w] & row[1];
      sum += ouro_float_count_ones(both) - 2 * ouro_float_count_ones((negative[w] ^ row[0]) & both);
    }
    to[j] = (float)sum + layer->bias[j];
  }
}

/* No loop here only copies or clears, because a compiler may turn that into a library call. */
static inline void ouro_float_run_dense(const ouro_float_layer* layer, const float* restrict from,
                                        float* restrict to) {
  const uint32_t inputs = layer->inputs, outputs = layer->outputs;
  const float* restrict weight = layer->weight;
  uint32_t i, j, k;
  if (layer->bits != 0) {
    ouro_float_run_bits(layer, from, to);
  } else if (outputs > 4) {
    for (j = 0; j < outputs; ++j) to[j] = ouro_float_fma(weight[j], from[0], layer->bias[j]);
    for (i = 1; i < inputs; ++i) {
      weight += outputs;
      for (j = 0; j < outputs; ++j) to[j] = ouro_float_fma(weight[j], from[i], to[j]);
    }
  } else {
    for (j = 0; j < outputs; ++j) {
      float chains[16];
      for (k = 0; k < 16; ++k) {
        float sum = k == 0 ? layer->bias[j] : 0;
        for (i = k; i < inputs; i += 16)
          sum = ouro_float_fma(weight[i * outputs + j], from[i], sum);
        chains[k] = sum;
      }
      for (i = 8; i > 0; i /= 2) {
        for (k = 0; k < i; ++k) chains[k] += chains[k + i];
      }
      to[j] = chains[0];
    }
  }
}

static inline void ouro_float_run_sparse(const ouro_float_layer* layer, float* scratch) {
  const uint16_t* place = layer->places;
  const float* weight = layer->weight;
  uint32_t i, j;
  for (j = 0; j < layer->outputs; ++j, place += layer->inputs) {
    float sum = weight != 0 ? layer->bias[j] : layer->of_two(scratch[place[0]], scratch[place[1]]);
    for (i = 0; weight != 0 && i < layer->inputs; ++i)
      sum = ouro_float_fma(*weight++, scratch[place[i]], sum);
    scratch[layer->to + j] = sum;
  }
}

/* Adding 0 changes only the sign of a zero, which never reaches a value that is not zero. */
static inline void ouro_float_copy(const float* from, uint32_t count, float* to) {
  uint32_t k;
  for (k = 0; k < count; ++k) to[k] = from[k] + 0.0f;
}

static inline int ouro_float_in_a_box(const ouro_float_network* network, const float* inputs) {
  uint32_t node = 0;
  while (node < network->node_count) {
    const float* side = network->hulls + (uintptr_t)node * network->input_count * 2;
    uint32_t i = 0;
    for (; i < network->input_count && side[0] <= inputs[i] && inputs[i] <= side[1]; ++i) side += 2;
    if (i == network->input_count && network->subtree_sizes[node] == 1) return 1;
    node += i == network->input_count ? 1 : network->subtree_sizes[node];
  }
  return network->node_count == 0;
}

/* Returns an ouro_status. */
static inline int ouro_float_run(const ouro_float_network* network, int clamp, const float* inputs,
                                 float* outputs, float* scratch) {
  enum { kDomain = 12, kNan = 13, kFraction = 14 };
  const ouro_float_layer* layer = network->layers;
  uint32_t k;
  int status = 0;
  const volatile float unknown = inputs[0];
  ouro_float_refuse_reordering(unknown);
  for (k = 0; k < network->input_count; ++k) {
    const ouro_float_input* input = &network->inputs[k];
    union {
      float value;
      uint32_t bits;
    } given;
    float x = given.value = inputs[k];
    if ((given.bits & 0x7FFFFFFF) > 0x7F800000) return kNan;
    if (input->whole && x > -0x1p23f && x < 0x1p23f && (float)(int32_t)x != x) status = kFraction;
    if (x < input->low || x > input->high) {
      if ((!clamp || input->whole == 2) && status == 0) status = kDomain;
      x = x < input->low ? input->low : input->high;
    }
    scratch[k] = x - input->centre;
  }
  if (status != 0) return status;
  if (!ouro_float_in_a_box(network, inputs)) return kDomain;
  for (k = 0; k < network->layer_count; ++k) {
    uint32_t n, place;
    layer = &network->layers[k];
    for (n = 0, place = layer->from; n < 2 * layer->span_count;
         place += layer->spans[n + 1], n += 2) {
      ouro_float_copy(scratch + layer->spans[n], layer->spans[n + 1], scratch + place);
    }
    if (layer->places != 0) {
      ouro_float_run_sparse(layer, scratch);
    } else {
      ouro_float_run_dense(layer, scratch + layer->from, scratch + layer->to);
    }
    layer->activate(scratch + layer->to, layer->outputs, layer->parameters[0],
                    layer->parameters[1]);
  }
  ouro_float_copy(scratch + layer->to, layer->outputs, outputs); /* Turns -0 into +0. */
  return 0;
}

#endif /* OUROBOROS_FLOAT_EVALUATOR_H */
