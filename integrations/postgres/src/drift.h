/* Rows with values that a model never saw, such as later times and higher ids. */
#ifndef OURO_POSTGRES_DRIFT_H
#define OURO_POSTGRES_DRIFT_H

#include "postgres.h"

#include "ranges.h"

/* A share of the table's rows, taken to lie evenly beyond `from`, up to `to`. */
typedef struct Tail {
  double from, to, share;
} Tail;

typedef struct Drift {
  Tail above, below; /* Of `below`, the values are negated. */
  bool ascends;      /* Whether its values rise with the rows' places on disk. */
} Drift;

/* From the latest ANALYZE. `trained` has the column's least and most values in training. */
Drift read_drift(Oid relation, const Column* column, Range trained);

/* Where so large a share of the table has come since then, an ascending column has gone on rising.
 */
Drift with_growth(Drift drift, double grown);

/* The share of the table that is in the tails and in the range. A wider range never has less. */
double share_in_tails(const Drift* drift, const Column* column, Range range);

#endif
