/* Each connection's checked copies of the installed models. */
#ifndef OURO_POSTGRES_MODELS_H
#define OURO_POSTGRES_MODELS_H

#include "postgres.h"

#include "drift.h"
#include "ouroboros.h"
#include "ranges.h"
#include "storage/itemptr.h"
#include "usage.h"

typedef struct Model {
  const char* problem; /* Null if it can be used. */
  ouro_model* network;
  Columns columns;
  Drift drifts[MOST_COLUMNS];
  BlockNumber pages; /* Of the table, at its latest ANALYZE or VACUUM. */
  Usage* usage;      /* May be null. */

  /* The version of its row that was checked, and what the checker said. */
  TransactionId written_by;
  ItemPointerData place;
  ouro_error verdict;
} Model;

void prepare_models(void);

/* Null if the table has none. It may change, or be freed, in a later call, which then raises
 * `model_readings`. */
const Model* model_of(Oid relation);
extern uint64 model_readings;

/* For when the rules change. */
void check_models_again(void);

/* The table ouroboros.models, or InvalidOid if this database lacks the extension. */
Oid find_catalog(void);

#endif
