#include "postgres.h"

#include "ranges.h"

#include <math.h>

#include "access/stratnum.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"
#include "utils/typcache.h"

/* A finite value other than 0 is held between these two in size. */
#define TINY 0x1p-300
#define LARGE (FAR / 2)
#define MINUTE ((double)USECS_PER_MINUTE)
#define DAY ((double)USECS_PER_DAY)
#define EPOCH ((POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * DAY)

/* Negative for a type that no model takes. */
static double step_of(Oid type) {
  switch (type) {
    case INT2OID:
    case INT4OID:
    case INT8OID:
    case TIMESTAMPOID:
    case TIMESTAMPTZOID:
      return 1;
    case DATEOID:
      return DAY;
    case FLOAT4OID:
    case FLOAT8OID:
    case NUMERICOID:
      return 0;
    default:
      return -1;
  }
}

bool describe_column(Oid relation, AttrNumber position, Column* column) {
  const Oid declared = position > 0 ? get_atttype(relation, position) : InvalidOid;
  if (!OidIsValid(declared)) return false;
  column->position = position;
  column->type = getBaseType(declared);
  column->step = step_of(column->type);
  if (column->step < 0) return false;
  column->family = lookup_type_cache(column->type, TYPECACHE_BTREE_OPFAMILY)->btree_opf;
  return true;
}

static double unbounded_number_of(Datum value, Oid type) {
  switch (type) {
    case INT2OID:
      return DatumGetInt16(value);
    case INT4OID:
      return DatumGetInt32(value);
    case INT8OID:
      return (double)DatumGetInt64(value);
    case FLOAT4OID:
      return DatumGetFloat4(value);
    case FLOAT8OID:
      return DatumGetFloat8(value);
    case NUMERICOID:
      return DatumGetFloat8(DirectFunctionCall1(numeric_float8_no_overflow, value));
    case DATEOID: {
      const DateADT date = DatumGetDateADT(value);
      return DATE_NOT_FINITE(date) ? copysign(INFINITY, date) : date * DAY + EPOCH;
    }
    default: {
      const Timestamp time = DatumGetTimestamp(value);
      return TIMESTAMP_NOT_FINITE(time) ? copysign(INFINITY, (double)time) : (double)time + EPOCH;
    }
  }
}

double number_of(Datum value, Oid type) {
  const double number = unbounded_number_of(value, type);
  if (isnan(number)) return FAR; /* PostgreSQL sorts it last. */
  if (isinf(number)) return number > 0 ? 0.75 * FAR : -FAR;
  return number == 0 ? 0 : copysign(Max(TINY, Min(fabs(number), LARGE)), number);
}

static double converted(PGFunction convert, double number) {
  const Datum time = TimestampGetDatum((Timestamp)(number - EPOCH));
  return number_of(DirectFunctionCall1(convert, time), TIMESTAMPOID);
}

/* Where only one side has a time zone, the constant is moved to the column's kind of time. Those
 * conversions fail near the ends of time, so over a century from 1970 the zone is left out. */
static double constant_for(const Column* column, const Const* constant, Oid type) {
  const double number = number_of(constant->constvalue, type);
  if ((type == TIMESTAMPTZOID) == (column->type == TIMESTAMPTZOID) || fabs(number) > 0x1p52) {
    return number;
  }
  if (type != TIMESTAMPTZOID) return converted(timestamp_timestamptz, number);
  /* Where the clocks go back, a local time stands for its second passing. So all of the first comes
   * before the repeated hour. */
  double local = converted(timestamptz_timestamp, number);
  for (int k = 0; k < 24 * 60 && converted(timestamp_timestamptz, local) > number; ++k) {
    local = floor(local / MINUTE) * MINUTE - 1;
  }
  return local;
}

/* The least value of the column that is at least `number`, or `strictly` above it. */
static double least_from(const Column* column, double number, bool strictly) {
  if (column->step > 0 && fabs(number) < LARGE) {
    const double steps = number / column->step;
    return (strictly ? floor(steps) + 1 : ceil(steps)) * column->step;
  }
  /* Many values share those two, and some of them are above the constant. */
  if (!strictly || fabs(number) == TINY || fabs(number) == LARGE) return number;
  return number == 0 ? TINY : nextafter(number, INFINITY);
}

/* -1 unless the node is one of those columns. */
static int column_in(const Node* node, const RelOptInfo* rel, const Columns* columns) {
  while (IsA(node, RelabelType)) node = (const Node*)((const RelabelType*)node)->arg;
  const Var* var = IsA(node, Var) ? (const Var*)node : NULL;
  if (var == NULL || var->varno != (int)rel->relid || var->varlevelsup != 0) return -1;
  for (int k = 0; k < columns->count; ++k) {
    if (columns->each[k].position == var->varattno) return k;
  }
  return -1;
}

static void narrow(Range* range, double low, double high) {
  range->low = Max(range->low, low);
  range->high = Min(range->high, high);
}

static bool read_comparison(PlannerInfo* root, const RelOptInfo* rel, const Columns* columns,
                            const OpExpr* clause, Range* ranges) {
  if (list_length(clause->args) != 2) return false;
  int k = column_in(linitial(clause->args), rel, columns);
  const bool is_mirrored = k < 0;
  if (is_mirrored) k = column_in(lsecond(clause->args), rel, columns);
  if (k < 0) return false;
  const Column* column = &columns->each[k];
  int strategy = get_op_opfamily_strategy(clause->opno, column->family);
  if (strategy == 0) return false;
  if (is_mirrored) strategy = BTMaxStrategyNumber + 1 - strategy;

  Node* other = list_nth(clause->args, is_mirrored ? 0 : 1);
  if (!IsA(other, Const)) other = estimate_expression_value(root, other);
  if (!IsA(other, Const)) return false;
  const Const* constant = (const Const*)other;
  const Oid type =
      step_of(constant->consttype) < 0 ? getBaseType(constant->consttype) : constant->consttype;
  if (step_of(type) < 0) return false;
  if (constant->constisnull) {
    narrow(&ranges[k], FAR, -FAR);
    return true;
  }
  const double number = constant_for(column, constant, type);
  const double low = least_from(column, number, strategy == BTGreaterStrategyNumber);
  const double high = -least_from(column, -number, strategy == BTLessStrategyNumber);
  narrow(&ranges[k], strategy >= BTEqualStrategyNumber ? Max(low, -FAR) : -FAR,
         strategy <= BTEqualStrategyNumber ? high : FAR);
  return true;
}

static bool read_null_test(const RelOptInfo* rel, const Columns* columns, const NullTest* clause,
                           Range* ranges) {
  const int k = column_in((const Node*)clause->arg, rel, columns);
  if (k < 0) return false;
  const bool is_null = clause->nulltesttype == IS_NULL;
  narrow(&ranges[k], is_null ? NULL_VALUE : -FAR, is_null ? NULL_VALUE : FAR);
  return true;
}

List* read_ranges(PlannerInfo* root, const RelOptInfo* rel, const Columns* columns, Range* ranges) {
  for (int k = 0; k < columns->count; ++k) ranges[k] = WIDEST_RANGE;
  List* others = NIL;
  ListCell* cell = NULL;
  foreach (cell, rel->baserestrictinfo) {
    RestrictInfo* info = lfirst(cell);
    const Expr* clause = info->clause;
    const bool is_read =
        (IsA(clause, OpExpr) &&
         read_comparison(root, rel, columns, (const OpExpr*)clause, ranges)) ||
        (IsA(clause, NullTest) && read_null_test(rel, columns, (const NullTest*)clause, ranges));
    if (!is_read) others = lappend(others, info);
  }
  return others;
}
