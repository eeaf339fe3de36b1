#include "postgres.h"

#include "drift.h"

#include "access/htup_details.h"
#include "catalog/pg_statistic.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#define ASCENDING 0.9 /* The least correlation of values and places. */

/* Of rows that lie evenly from `low` to `high`. */
static void add_rows(Tail* tail, double low, double high, double share) {
  if (high <= tail->from) return;
  tail->share += low >= tail->from ? share : share * (high - tail->from) / (high - low);
  tail->to = Max(tail->to, high);
}

static void add_to_both(Drift* drift, double low, double high, double share) {
  add_rows(&drift->above, low, high, share);
  add_rows(&drift->below, -high, -low, share);
}

/* The table need not be locked, so its statistics may already be of another type. */
static bool read_values(AttStatsSlot* slot, HeapTuple row, int kind, int more,
                        const Column* column) {
  if (!get_attstatsslot(slot, row, kind, InvalidOid, ATTSTATSSLOT_VALUES | more)) return false;
  if (getBaseType(slot->valuetype) == column->type) return true;
  free_attstatsslot(slot);
  return false;
}

Drift read_drift(Oid relation, const Column* column, Range trained) {
  Drift drift = {{trained.high, trained.high, 0}, {-trained.low, -trained.low, 0}, false};
  HeapTuple row = SearchSysCache3(STATRELATTINH, ObjectIdGetDatum(relation),
                                  Int16GetDatum(column->position), BoolGetDatum(false));
  if (!HeapTupleIsValid(row)) return drift;
  double left = 1 - ((Form_pg_statistic)GETSTRUCT(row))->stanullfrac;
  AttStatsSlot slot;
  if (read_values(&slot, row, STATISTIC_KIND_MCV, ATTSTATSSLOT_NUMBERS, column)) {
    for (int k = 0; k < slot.nvalues; ++k) {
      const double value = number_of(slot.values[k], column->type);
      add_to_both(&drift, value, value, slot.numbers[k]);
      left -= slot.numbers[k];
    }
    free_attstatsslot(&slot);
  }
  if (read_values(&slot, row, STATISTIC_KIND_HISTOGRAM, 0, column)) {
    for (int k = 1; k < slot.nvalues; ++k) {
      add_to_both(&drift, number_of(slot.values[k - 1], column->type),
                  number_of(slot.values[k], column->type), Max(left, 0) / (slot.nvalues - 1));
    }
    free_attstatsslot(&slot);
  }
  if (get_attstatsslot(&slot, row, STATISTIC_KIND_CORRELATION, InvalidOid, ATTSTATSSLOT_NUMBERS)) {
    /* A constant column has a correlation of 1, and one with few values nearly so. */
    const float distinct = ((Form_pg_statistic)GETSTRUCT(row))->stadistinct;
    drift.ascends =
        slot.nnumbers == 1 && slot.numbers[0] >= ASCENDING && (distinct < 0 || distinct > 100);
    free_attstatsslot(&slot);
  }
  ReleaseSysCache(row);
  return drift;
}

Drift with_growth(Drift drift, double grown) {
  if (!drift.ascends || grown <= 0) return drift;
  drift.above.to += (drift.above.to + drift.below.to) * grown / (1 - grown);
  drift.above.share = drift.above.share * (1 - grown) + grown;
  drift.below.share *= 1 - grown;
  return drift;
}

static double share_in(const Tail* tail, double low, double high, double step) {
  const double overlap = Min(high, tail->to) - Max(low - step, tail->from);
  return overlap > 0 ? tail->share * overlap / (tail->to - tail->from) : 0;
}

double share_in_tails(const Drift* drift, const Column* column, Range range) {
  return share_in(&drift->above, range.low, range.high, column->step) +
         share_in(&drift->below, -range.high, -range.low, column->step);
}
