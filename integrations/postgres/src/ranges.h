/* From a scan's clauses to a range of numbers for each column. */
#ifndef OURO_POSTGRES_RANGES_H
#define OURO_POSTGRES_RANGES_H

#include "postgres.h"

#include "nodes/pathnodes.h"

/* As in sdk/recipes/postgres/sample.py. Values are held between -FAR and FAR, and a NULL is a
 * number below them all. So every predicate is a range, and no predicate is the widest one. */
#define FAR 1e30
#define NULL_VALUE (-2e30)
#define MOST_COLUMNS 32

typedef struct Range {
  double low, high; /* Both included. It is empty if low > high. */
} Range;
#define WIDEST_RANGE ((Range){NULL_VALUE, FAR})

typedef struct Column {
  AttrNumber position;
  Oid type;    /* Under any domain. */
  Oid family;  /* Of its comparisons. */
  double step; /* Between two values of its type; 0 if they may be anywhere. */
} Column;

typedef struct Columns {
  int count;
  Column each[MOST_COLUMNS];
} Columns;

/* False if the table has no column there, or that is of no type that a model takes. */
bool describe_column(Oid relation, AttrNumber position, Column* column);

/* This never reverses an order. Dates and times are microseconds since 1970. */
double number_of(Datum value, Oid type);

/* Fills `ranges`, and returns the clauses that they do not stand for. It may call a query's stable
 * functions, and so run any code. */
List* read_ranges(PlannerInfo* root, const RelOptInfo* rel, const Columns* columns, Range* ranges);

static inline bool is_widest(Range range) { return range.low == NULL_VALUE && range.high == FAR; }

#endif
