/* What happens when the server loads the extension. */
#include "postgres.h"

#include "checking.h"
#include "fmgr.h"
#include "models.h"
#include "planner.h"
#include "usage.h"
#include "utils/guc.h"
#include "utils/plancache.h"

#if PG_VERSION_NUM / 10000 != 15
#error "This extension is for PostgreSQL 15."
#endif

PG_MODULE_MAGIC;

void _PG_init(void);  // NOLINT(clang-diagnostic-reserved-identifier): the server names it.

/* Prepared statements are planned again under the new setting. */
static void assign_enabled(bool value, void* extra) {
  (void)extra;
  if (value != enabled_setting) ResetPlanCache();
}

static void assign_signers(const char* value, void* extra) {
  (void)extra;
  if (signers_setting == NULL || strcmp(value, signers_setting) == 0) return;
  check_models_again();
  ResetPlanCache();
}

void _PG_init(void) {
  prepare_models();
  prepare_usage();
  prepare_planner();
  DefineCustomBoolVariable("ouroboros.enabled", "Lets the planner use the installed models.", NULL,
                           &enabled_setting, true, PGC_USERSET, GUC_EXPLAIN, NULL, assign_enabled,
                           NULL);
  DefineCustomStringVariable("ouroboros.signers",
                             "Public keys, one of which must have signed each model.",
                             "If it is empty, a model needs no signature.", &signers_setting, "",
                             PGC_SUSET, 0, NULL, assign_signers, NULL);
  MarkGUCPrefixReserved("ouroboros");
}
