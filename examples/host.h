/* What the C programs of the two controllers share. */
#pragma once

#include <ouroboros.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

/* From `host BUNDLE [REQUIRED.json]`. With the second, only a bundle that proves that loop loads.
 */
static inline ouro_model* load_controller(int count, char** words) {
  static char required[1 << 16];
  ouro_options options = OURO_OPTIONS_INIT;
  FILE* file = count == 3 ? fopen(words[2], "r") : NULL;
  if (file != NULL) {
    required[fread(required, 1, sizeof required - 1, file)] = '\0';
    options.require = required;
    (void)fclose(file);
  } else if (count != 2) {
    (void)fprintf(stderr, "usage: %s BUNDLE [REQUIRED.json]\n", words[0]);
    exit(2);
  }
  ouro_model* model = NULL;
  ouro_error error;
  if (ouro_load(words[1], &options, &model, &error) != OURO_OK) {
    (void)fprintf(stderr, "%s\n", error.message);
    exit(1);
  }
  return model;
}

/* From -1 to 1, and the same in every run. */
static inline double noise(void) {
  static uint64_t state = 1;
  state = state * 6364136223846793005U + 1442695040888963407U;
  return (double)(state >> 11) * 0x1p-52 - 1;
}

static inline double clip(double x, double low, double high) {
  return x < low ? low : (x > high ? high : x);
}
