/* Puts a model's estimate in the place of PostgreSQL's. */
#ifndef OURO_POSTGRES_PLANNER_H
#define OURO_POSTGRES_PLANNER_H

#include "postgres.h"

#include "ranges.h"

extern bool enabled_setting;

/* While one is set, the ranges of each scan of that table are added to it, as arrays of Range. */
typedef struct Watch {
  Oid relation;
  Oid user; /* What a function plans as another role is not this one's to see. */
  Columns columns;
  MemoryContext memory;
  List* found;
} Watch;
extern Watch* current_watch;

void prepare_planner(void);

#endif
