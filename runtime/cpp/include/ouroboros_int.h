/* The evaluator of integer networks: freestanding C99, with no library call, no heap and no
 * floating point. The runtime and exported C both run this code.
 *
 * It checks no proof. Give it only a network from a bundle that the checker has accepted, which
 * shows that nothing here overflows. */
#ifndef OUROBOROS_INT_H
#define OUROBOROS_INT_H

#ifdef __KERNEL__
#include <linux/types.h>
#else
#include <stdint.h>
#endif

/* Reads a weight, a bias, or an entry of an input's knots or values. Exported C defines it on chips
 * that cannot read flash through a pointer. */
#ifndef OURO_INT_READ
#define OURO_INT_READ(entry) (entry)
#define OURO_INT_READS_DIRECTLY 1
#endif

/* The first layer sees (x - centre) >> shift. */
typedef struct ouro_int_input {
  int64_t low, high; /* The domain, ends included. */
  int64_t centre;
  uint32_t shift;
} ouro_int_input;

/* Each value is (bias + the sum of weight * input) >> shift, and with `relu` at least 0. */
typedef struct ouro_int_layer {
  uint32_t outputs;
  uint32_t shift;
  uint32_t relu;
  const int32_t* weight; /* [inputs][outputs] */
  const int64_t* bias;
} ouro_int_layer;

/* In place of a number, for an input that may be missing. */
#define OURO_INT_MISSING (-0x7FFFFFFFFFFFFFFF - 1)

/* From here to the next knot, x has gone ((x - at) >> shift) * rate / 2^54 of the way. */
typedef struct ouro_int_knot {
  int64_t at;
  int64_t rate;
  uint32_t shift;
} ouro_int_knot;

/* Turns one input into features. A value's place is the number of its knot, and then 24 bits of the
 * way to the next. A missing value has the place of one more knot. */
typedef struct ouro_int_table {
  uint32_t knot_count;
  uint32_t features;
  uint32_t missing;  /* Nonzero: it may be OURO_INT_MISSING. */
  uint32_t category; /* Nonzero: it is never clamped. 2: outside its range it counts as missing. */
  const ouro_int_knot* knots;
  const int32_t* values; /* [knot_count + 1][features] */
} ouro_int_table;

/* A row is refused if the sum of factor * (x >> shift) over the parts is below `bound`, unless one
 * of those inputs is missing. */
typedef struct ouro_int_part {
  int64_t factor;
  uint32_t input;
  uint32_t shift;
} ouro_int_part;

typedef struct ouro_int_assumption {
  int64_t bound;
  uint32_t part_count;
  const ouro_int_part* parts;
} ouro_int_assumption;

typedef struct ouro_int_network {
  uint32_t input_count;
  uint32_t layer_count;
  uint32_t widest; /* Of the input, its features and the layers. */
  uint32_t clamp;  /* Nonzero: move an input outside its range to the nearest end. */
  const ouro_int_input* inputs;
  const ouro_int_layer* layers;
  /* Null, or one for each input. The first layer then sees their features. */
  const ouro_int_table* tables;
  uint32_t assumption_count;
  const ouro_int_assumption* assumptions;
} ouro_int_network;

/* A value that is not zero, and where its weights start in the next layer; or, for an output, its
 * number. After a ReLU, about half are left out. */
typedef struct ouro_int_term {
  int64_t value;
  uint32_t index;
} ouro_int_term;

#define OURO_INT_SCRATCH(widest) (2 * (widest)) /* Terms. */

/* C leaves the right shift of a negative number to the compiler. It must round down. */
typedef char ouro_int_shift_rounds_down[((int64_t)-3 >> 1) == -2 ? 1 : -1];

/* How far x has gone from a knot to the next, in 2^-24 of the way. */
static inline int64_t ouro_int_fraction(const ouro_int_knot* knot, int64_t x) {
  x = (x - OURO_INT_READ(knot->at)) >> OURO_INT_READ(knot->shift);
  return x * OURO_INT_READ(knot->rate) >> 30;
}

/* This never reverses an order. */
static inline uint64_t ouro_int_place(const ouro_int_knot* knots, uint32_t count, int64_t x) {
  uint32_t knot = 0;
  if (x < OURO_INT_READ(knots[0].at)) x = OURO_INT_READ(knots[0].at);
  if (x > OURO_INT_READ(knots[count - 1].at)) x = OURO_INT_READ(knots[count - 1].at);
  for (; count > 1; count -= count / 2) {
    knot += OURO_INT_READ(knots[knot + count / 2].at) <= x ? count / 2 : 0;
  }
  return ((uint64_t)knot << 24) + (uint64_t)ouro_int_fraction(&knots[knot], x);
}

/* It goes from its value at one knot to that at the next, and never back. */
static inline int32_t ouro_int_feature(const int32_t* values, uint32_t features, uint64_t place,
                                       uint32_t feature) {
  const int64_t fraction = (int64_t)(place & 0xFFFFFF);
  const uint32_t at = (uint32_t)(place >> 24) * features + feature;
  /* At a knot it reads no next row, with no branch on the data. */
  const uint32_t next = at + (uint32_t)((fraction + 0xFFFFFF) >> 24) * features;
  const int32_t step = OURO_INT_READ(values[next]) - OURO_INT_READ(values[at]);
  return OURO_INT_READ(values[at]) + (int32_t)(step * fraction >> 24);
}

/* The guard of input k. Returns 0 to refuse `x`, or else makes it what the network is to see. */
static inline int ouro_int_admit(const ouro_int_network* network, uint32_t k, int64_t* x) {
  const ouro_int_input* input = &network->inputs[k];
  if (*x >= input->low && *x <= input->high) return 1;
  if (network->tables && (*x == OURO_INT_MISSING || network->tables[k].category)) {
    const int is_missing = *x == OURO_INT_MISSING || network->tables[k].category == 2;
    *x = OURO_INT_MISSING;
    return is_missing && network->tables[k].missing;
  }
  *x = *x < input->low ? input->low : input->high;
  return network->clamp != 0;
}

/* Whether a row meets the assumptions, once each input is as the guard would make it. */
static inline int ouro_int_assumed(const ouro_int_network* network, const int64_t* inputs) {
  uint32_t k, n;
  for (k = 0; k < network->assumption_count; ++k) {
    const ouro_int_assumption* assumption = &network->assumptions[k];
    int64_t sum = 0;
    for (n = 0; n < assumption->part_count; ++n) {
      const ouro_int_part* part = &assumption->parts[n];
      int64_t x = inputs[part->input];
      if (!ouro_int_admit(network, part->input, &x)) return 0;
      if (x == OURO_INT_MISSING) break;
      sum += part->factor * (x >> part->shift);
    }
    if (n == assumption->part_count && sum < assumption->bound) return 0;
  }
  return 1;
}

/* Appends a sum's value if, as an unsigned number, it is from 1 to `most`; with no branch on it. */
static inline ouro_int_term* ouro_int_keep(ouro_int_term* end, int64_t sum, uint32_t index,
                                           uint32_t shift, uint64_t most) {
  const int64_t value = sum >> shift;
  end->value = value;
  end->index = index;
  return end + ((uint64_t)value - 1 < most);
}

/* Eight sums at a time stay in general registers. Returns the end of the terms written to `to`,
 * whose indices go up by `step` for each output. */
static inline ouro_int_term* ouro_int_run_layer(const ouro_int_layer* layer, uint32_t step,
                                                const ouro_int_term* from,
                                                const ouro_int_term* from_end, ouro_int_term* to) {
  const uint32_t outputs = layer->outputs, shift = layer->shift;
  const uint64_t most = ~(uint64_t)0 >> (layer->relu != 0);
  const ouro_int_term* term;
  uint32_t j = 0;
#ifdef OURO_INT_READS_DIRECTLY
  for (; outputs - j >= 8; j += 8) {
    const int32_t* columns = layer->weight + j;
    const int64_t* b = layer->bias + j;
    int64_t s0 = b[0], s1 = b[1], s2 = b[2], s3 = b[3], s4 = b[4], s5 = b[5], s6 = b[6], s7 = b[7];
    for (term = from; term != from_end; ++term) {
      const int32_t* w = columns + term->index;
      const int64_t h = term->value;
      s0 += w[0] * h;
      s1 += w[1] * h;
      s2 += w[2] * h;
      s3 += w[3] * h;
      s4 += w[4] * h;
      s5 += w[5] * h;
      s6 += w[6] * h;
      s7 += w[7] * h;
    }
    to = ouro_int_keep(to, s0, j * step, shift, most);
    to = ouro_int_keep(to, s1, (j + 1) * step, shift, most);
    to = ouro_int_keep(to, s2, (j + 2) * step, shift, most);
    to = ouro_int_keep(to, s3, (j + 3) * step, shift, most);
    to = ouro_int_keep(to, s4, (j + 4) * step, shift, most);
    to = ouro_int_keep(to, s5, (j + 5) * step, shift, most);
    to = ouro_int_keep(to, s6, (j + 6) * step, shift, most);
    to = ouro_int_keep(to, s7, (j + 7) * step, shift, most);
  }
#endif
  for (; j < outputs; ++j) {
    int64_t sum = OURO_INT_READ(layer->bias[j]);
    for (term = from; term != from_end; ++term) {
      sum += OURO_INT_READ(layer->weight[term->index + j]) * term->value;
    }
    to = ouro_int_keep(to, sum, j * step, shift, most);
  }
  return to;
}

/* Answers one row and returns 1; or returns 0, with `outputs` untouched, if an input is outside the
 * domain. `scratch` has room for OURO_INT_SCRATCH(network->widest) terms. */
static inline int ouro_int_run(const ouro_int_network* network, const int64_t* inputs,
                               int64_t* outputs, ouro_int_term* scratch) {
  ouro_int_term *from = scratch, *end = scratch, *spare = scratch + network->widest;
  const uint32_t width = network->layers[0].outputs;
  uint32_t k, f, seen = 0;
  if (!ouro_int_assumed(network, inputs)) return 0;
  for (k = 0; k < network->input_count; ++k) {
    const ouro_int_input* input = &network->inputs[k];
    int64_t x = inputs[k];
    if (!ouro_int_admit(network, k, &x)) return 0;
    if (network->tables) {
      const ouro_int_table* table = &network->tables[k];
      const uint64_t place = x == OURO_INT_MISSING
                                 ? (uint64_t)table->knot_count << 24
                                 : ouro_int_place(table->knots, table->knot_count, x);
      for (f = 0; f < table->features; ++f) {
        x = ouro_int_feature(table->values, table->features, place, f);
        end = ouro_int_keep(end, x, seen++ * width, 0, ~(uint64_t)0);
      }
    } else {
      end = ouro_int_keep(end, x - input->centre, k * width, input->shift, ~(uint64_t)0);
    }
  }
  for (k = 0; k < network->layer_count; ++k) {
    ouro_int_term* const written = spare;
    const uint32_t step = k + 1 < network->layer_count ? network->layers[k + 1].outputs : 1;
    end = ouro_int_run_layer(&network->layers[k], step, from, end, written);
    spare = from;
    from = written;
  }
  /* In one pass, because a compiler may turn a loop of zeros into a call of memset. */
  for (k = 0; k < network->layers[network->layer_count - 1].outputs; ++k) {
    outputs[k] = from != end && from->index == k ? (from++)->value : 0;
  }
  return 1;
}

#endif /* OUROBOROS_INT_H */
