/* A network as the numbers that the tool sends to the module:
 *
 *   LINNOS_WIRE, the number of layers,
 *   for each feature: low, high, centre, shift,
 *   for each layer: outputs, shift, relu, its biases, and its weights as [inputs][outputs].
 *
 * The module checks no proof. It confirms that whatever it is given runs in bounded time and stays
 * inside its own memory. */
#ifndef LINNOS_WIRE_H
#define LINNOS_WIRE_H

#include "predictor.h"

#ifndef __KERNEL__
#include <stddef.h>
#endif

#define LINNOS_WIRE 1
#define LINNOS_MAX_LAYERS 8
#define LINNOS_MAX_WIDTH 256
#define LINNOS_MAX_NUMBERS 16384

/* It points into itself, so it must not be copied. */
typedef struct linnos_network {
  ouro_int_network network;
  ouro_int_input inputs[LINNOS_FEATURES];
  ouro_int_layer layers[LINNOS_MAX_LAYERS];
  int64_t biases[LINNOS_MAX_LAYERS][LINNOS_MAX_WIDTH];
  int32_t weights[LINNOS_MAX_NUMBERS];
} linnos_network;

static inline int linnos_within(int64_t number, int64_t least, int64_t most) {
  return number >= least && number <= most;
}

static inline const char* linnos_unpack_inputs(const int64_t* at, ouro_int_input* inputs) {
  const int64_t most = (int64_t)1 << 51;
  int k;
  for (k = 0; k < LINNOS_FEATURES; ++k, at += 4) {
    if (!linnos_within(at[0], -most, most) || !linnos_within(at[1], at[0], most) ||
        !linnos_within(at[2], -most, most) || !linnos_within(at[3], 0, 62)) {
      return "an input's range, centre or shift is out of range";
    }
    inputs[k].low = at[0];
    inputs[k].high = at[1];
    inputs[k].centre = at[2];
    inputs[k].shift = (uint32_t)at[3];
  }
  return NULL; /* NOLINT(modernize-use-nullptr): this is C. */
}

/* Null, or else what is wrong. */
static inline const char* linnos_unpack(const int64_t* at, uint32_t count, linnos_network* to) {
  const int64_t* const end = at + count;
  int32_t* weight = to->weights;
  uint32_t k, j, inputs = LINNOS_FEATURES;
  const char* fault;
  if (count > LINNOS_MAX_NUMBERS) return "the model has more than 16384 numbers";
  if (count < 2 + 4 * LINNOS_FEATURES) return "the model is cut short";
  if (at[0] != LINNOS_WIRE) return "the tool and the module are of different releases";
  if (!linnos_within(at[1], 1, LINNOS_MAX_LAYERS)) return "the model must have 1 to 8 layers";
  to->network.input_count = to->network.widest = LINNOS_FEATURES;
  to->network.layer_count = (uint32_t)at[1];
  to->network.clamp = 1;
  to->network.assumption_count = 0;
  to->network.inputs = to->inputs;
  to->network.layers = to->layers;
  to->network.tables = NULL; /* NOLINT(modernize-use-nullptr): this is C. */
  fault = linnos_unpack_inputs(at + 2, to->inputs);
  if (fault) return fault;
  at += 2 + 4 * LINNOS_FEATURES;

  for (k = 0; k < to->network.layer_count; ++k) {
    ouro_int_layer* layer = &to->layers[k];
    if (end - at < 3) return "the model is cut short";
    if (!linnos_within(at[0], 1, LINNOS_MAX_WIDTH)) return "a layer must be 1 to 256 wide";
    if (!linnos_within(at[1], 0, 62) || !linnos_within(at[2], 0, 1)) {
      return "a layer's shift or activation is out of range";
    }
    layer->outputs = (uint32_t)*at++;
    layer->shift = (uint32_t)*at++;
    layer->relu = (uint32_t)*at++;
    layer->bias = to->biases[k];
    layer->weight = weight;
    if (end - at < (int64_t)(1 + inputs) * layer->outputs) return "the model is cut short";
    for (j = 0; j < layer->outputs; ++j) to->biases[k][j] = *at++;
    for (j = 0; j < inputs * layer->outputs; ++j) {
      if (!linnos_within(*at, -0x7FFFFFFF - 1, 0x7FFFFFFF)) return "a weight has over 32 bits";
      *weight++ = (int32_t)*at++;
    }
    inputs = layer->outputs;
    if (inputs > to->network.widest) to->network.widest = inputs;
  }
  if (inputs != 1) return "the model must have one output";
  /* NOLINTNEXTLINE(modernize-use-nullptr) */
  return at == end ? NULL : "there are numbers after the model";
}

#endif /* LINNOS_WIRE_H */
