/* The share of a table's rows that some ranges match. */
#ifndef OURO_POSTGRES_ESTIMATE_H
#define OURO_POSTGRES_ESTIMATE_H

#include "postgres.h"

#include "models.h"

/* From 0 to 1. While the model and the table stay as they are, wider ranges never get less. */
double estimated_share(const Model* model, RelOptInfo* rel, const Range* ranges);

#endif
