/* The network's part is proved. Each step here keeps its order: sums, products and extremes of
 * numbers that are not negative, with weights that do not depend on the ranges. */
#include "postgres.h"

#include "estimate.h"

#include <math.h>

#include "optimizer/plancat.h"

/* Of the rows in training, with the `opened` columns left out. `own` receives each range's share
 * alone, and those set the least and the most that all can have together (Frechet's bounds). */
static double trained_share(const Model* model, const Range* ranges, uint32 opened, double* own) {
  double inputs[2 * MOST_COLUMNS];
  for (size_t k = 0; k < (size_t)model->columns.count; ++k) {
    const Range range = (opened >> k & 1) != 0 ? WIDEST_RANGE : ranges[k];
    inputs[2 * k] = range.low;
    inputs[2 * k + 1] = range.high;
  }
  float outputs[1 + MOST_COLUMNS] = {0};
  (void)ouro_infer_double(model->network, inputs, 1, outputs, NULL); /* It refuses no such row. */
  double least = 1, most = 1;
  for (int k = 0; k < model->columns.count; ++k) {
    own[k] = Max(0, Min(outputs[1 + k], 1));
    least -= 1 - own[k];
    most = Min(most, own[k]);
  }
  return fmin(fmax(exp((double)outputs[0]), least), most);
}

/* The rows that have new values are taken to be the same rows in every column, so they are as many
 * as the column with the most has. Among them, such columns count as independent of the others. */
static double share_with_drift(const Model* model, const RelOptInfo* rel, const Range* ranges) {
  const double grown =
      0 < model->pages && model->pages < rel->pages ? 1 - (double)model->pages / rel->pages : 0;
  Drift drifts[MOST_COLUMNS];
  double beyond[MOST_COLUMNS], fresh = 0;
  uint32 drifting = 0;
  for (int k = 0; k < model->columns.count; ++k) {
    drifts[k] = with_growth(model->drifts[k], grown);
    beyond[k] = Min(drifts[k].above.share + drifts[k].below.share, 1);
    if (beyond[k] > 0) drifting |= (uint32)1 << k;
    fresh = Max(fresh, beyond[k]);
  }
  double own[MOST_COLUMNS], unused[MOST_COLUMNS];
  const double of_old = trained_share(model, ranges, 0, own);
  if (drifting == 0) return of_old;
  double of_fresh = trained_share(model, ranges, drifting, unused);
  for (int k = 0; k < model->columns.count; ++k) {
    if (beyond[k] == 0 || is_widest(ranges[k])) continue;
    const double in_tails = share_in_tails(&drifts[k], &model->columns.each[k], ranges[k]);
    of_fresh *= fmin((in_tails + (fresh - beyond[k]) * own[k]) / fresh, 1);
  }
  return (1 - fresh) * of_old + fresh * of_fresh;
}

double estimated_share(const Model* model, RelOptInfo* rel, const Range* ranges) {
  double most = 1;
  for (int k = 0; k < model->columns.count; ++k) {
    const Range range = ranges[k];
    if (range.low > range.high) return 0;
    const bool is_one_value = range.low == range.high && range.low != NULL_VALUE;
    if (is_one_value && has_unique_index(rel, model->columns.each[k].position)) {
      most = 1 / Max(rel->tuples, 1);
    }
  }
  return fmin(share_with_drift(model, rel, ranges), most);
}
