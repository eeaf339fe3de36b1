/* PostgreSQL 15 has no hook for a scan's rows. So they are corrected once its paths are made, and
 * before any join, sort or aggregate is planned on them. */
#include "postgres.h"

#include "planner.h"

#include "access/transam.h"
#include "estimate.h"
#include "miscadmin.h"
#include "models.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"

bool enabled_setting = true;
Watch* current_watch = NULL;
static set_rel_pathlist_hook_type earlier_hook = NULL;

/* Among how many a parallel scan's rows are divided. The leader does less with each worker. */
static double scanners(int workers) {
  return workers + (parallel_leader_participation ? Max(1 - 0.3 * workers, 0) : 0);
}

static RelOptInfo* parent_of(PlannerInfo* root, const RelOptInfo* member) {
  return root->simple_rel_array[root->append_rel_array[member->relid]->parent_relid];
}

static void set_rows(PlannerInfo* root, RelOptInfo* rel, double rows) {
  const double change = clamp_row_est(rows) - rel->rows;
  rel->rows = clamp_row_est(rows);
  ListCell* cell = NULL;
  foreach (cell, rel->ppilist) {
    ParamPathInfo* info = lfirst(cell);
    const double share =
        clauselist_selectivity(root, info->ppi_clauses, (int)rel->relid, JOIN_INNER, NULL);
    info->ppi_rows = clamp_row_est(rows * share);
  }
  foreach (cell, rel->pathlist) {
    Path* path = lfirst(cell);
    path->rows = path->param_info != NULL ? path->param_info->ppi_rows : rel->rows;
  }
  foreach (cell, rel->partial_pathlist) {
    Path* path = lfirst(cell);
    path->rows = clamp_row_est(rel->rows / scanners(path->parallel_workers));
  }
  /* A partitioned table, or a UNION ALL, has the sum of its members' rows. */
  while (rel->reloptkind == RELOPT_OTHER_MEMBER_REL) {
    rel = parent_of(root, rel);
    rel->tuples = rel->rows = clamp_row_est(rel->rows + change);
  }
}

static void watch(PlannerInfo* root, const RelOptInfo* rel, Watch* into) {
  Range* ranges = MemoryContextAlloc(into->memory, sizeof(Range) * (size_t)into->columns.count);
  const List* others = read_ranges(root, rel, &into->columns, ranges);
  if (list_length(others) == list_length(rel->baserestrictinfo)) return;
  MemoryContext before = MemoryContextSwitchTo(into->memory);
  into->found = lappend(into->found, ranges);
  MemoryContextSwitchTo(before);
}

static bool are_same(const Columns* some, const Columns* others) {
  bool same = some->count == others->count;
  for (int k = 0; same && k < some->count; ++k)
    same = some->each[k].position == others->each[k].position;
  return same;
}

static void estimate(PlannerInfo* root, RelOptInfo* rel, Oid relation) {
  const Model* model = model_of(relation);
  if (model == NULL) return;
  if (model->problem != NULL) {
    if (model->usage != NULL) pg_atomic_fetch_add_u64(&model->usage->fallbacks, 1);
    return;
  }
  const Columns columns = model->columns;
  const uint64 readings = model_readings;
  Range ranges[MOST_COLUMNS];
  List* others = read_ranges(root, rel, &columns, ranges);
  if (list_length(others) == list_length(rel->baserestrictinfo)) return;
  if (model_readings != readings) { /* A stable function has planned a query of its own. */
    model = model_of(relation);
    if (model == NULL || model->problem != NULL || !are_same(&columns, &model->columns)) return;
  }
  if (model->usage != NULL) pg_atomic_fetch_add_u64(&model->usage->estimates, 1);
  const double rows = rel->tuples * estimated_share(model, rel, ranges);
  set_rows(root, rel, rows * clauselist_selectivity(root, others, 0, JOIN_INNER, NULL));
}

/* By row-level security. An estimate would tell of the hidden ones. */
static bool hides_rows(PlannerInfo* root, const RelOptInfo* rel) {
  while (root->simple_rte_array[rel->relid]->securityQuals == NIL) {
    if (rel->reloptkind != RELOPT_OTHER_MEMBER_REL) return false;
    rel = parent_of(root, rel);
  }
  return true;
}

static void after_paths(PlannerInfo* root, RelOptInfo* rel, Index index, RangeTblEntry* entry) {
  if (entry->rtekind == RTE_RELATION && entry->relid >= FirstNormalObjectId && !entry->inh &&
      entry->tablesample == NULL && rel->baserestrictinfo != NIL && !IS_DUMMY_REL(rel)) {
    if (current_watch != NULL && current_watch->relation == entry->relid &&
        current_watch->user == GetUserId())
      watch(root, rel, current_watch);
    if (enabled_setting && !hides_rows(root, rel)) estimate(root, rel, entry->relid);
  }
  if (earlier_hook != NULL) earlier_hook(root, rel, index, entry);
}

void prepare_planner(void) {
  earlier_hook = set_rel_pathlist_hook;
  set_rel_pathlist_hook = after_paths;
}
