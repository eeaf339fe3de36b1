/* Counts of each model's use. They are in shared memory if the server preloads the extension, and
 * are otherwise of this connection alone. */
#ifndef OURO_POSTGRES_USAGE_H
#define OURO_POSTGRES_USAGE_H

#include "postgres.h"

#include "port/atomics.h"

typedef struct Usage {
  Oid database, relation;
  pg_atomic_uint64 estimates; /* Scans whose rows the model estimated. */
  pg_atomic_uint64 fallbacks; /* Scans with clauses, while the model could not be used. */
} Usage;

void prepare_usage(void);

/* Null once there is no room for another table. */
Usage* usage_of(Oid relation);

#endif
