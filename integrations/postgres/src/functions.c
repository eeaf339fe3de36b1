/* The functions that SQL calls. */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_type.h"
#include "checking.h"
#include "commands/trigger.h"
#include "common/string.h"
#include "executor/executor.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "models.h"
#include "planner.h"
#include "tcop/tcopprot.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"

PG_FUNCTION_INFO_V1(ouroboros_install);
PG_FUNCTION_INFO_V1(ouroboros_uninstall);
PG_FUNCTION_INFO_V1(ouroboros_ranges);
PG_FUNCTION_INFO_V1(ouroboros_state);
PG_FUNCTION_INFO_V1(ouroboros_announce);

static void confirm_owner(Oid relation) {
  if (pg_class_ownercheck(relation, GetUserId())) return;
  aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_TABLE, get_rel_name(relation));
}

static bool may_read(Oid relation) {
  return SearchSysCacheExists1(RELOID, ObjectIdGetDatum(relation)) &&
         (pg_class_aclcheck(relation, GetUserId(), ACL_SELECT) == ACLCHECK_OK ||
          pg_attribute_aclcheck_all(relation, GetUserId(), ACL_SELECT, ACLMASK_ANY) == ACLCHECK_OK);
}

/* The lock lasts as long as the transaction, so that the columns stay as they are. The owner may
 * have changed while it waited for that. */
static void lock_own_table(Oid relation) {
  confirm_owner(relation);
  Relation table = relation_open(relation, AccessShareLock);
  confirm_owner(relation);
  const char kind = table->rd_rel->relkind;
  if ((kind != RELKIND_RELATION && kind != RELKIND_MATVIEW) || RelationUsesLocalBuffers(table)) {
    ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
            errmsg("\"%s\" is neither a lasting table nor a materialized view",
                   RelationGetRelationName(table)),
            errhint("Each partition of a partitioned table takes a model of its own."));
  }
  relation_close(table, NoLock);
}

static Columns columns_named(Oid relation, const List* names) {
  Columns columns = {.count = list_length(names)};
  if (columns.count < 1 || columns.count > MOST_COLUMNS) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("a model takes from 1 to %d columns", MOST_COLUMNS));
  }
  for (int k = 0; k < columns.count; ++k) {
    const char* name = list_nth(names, k);
    if (describe_column(relation, get_attnum(relation, name), &columns.each[k])) continue;
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
            errmsg("\"%s\" has no column \"%s\" of numbers, dates or timestamps",
                   get_rel_name(relation), name));
  }
  return columns;
}

/* As the owner of ouroboros.models. An error ends the transaction, which undoes the change of role.
 */
static void run_as_owner(const char* query, int count, Oid* types, Datum* values) {
  HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(find_catalog()));
  if (!HeapTupleIsValid(row)) elog(ERROR, "the table ouroboros.models is missing");
  const Oid owner = ((Form_pg_class)GETSTRUCT(row))->relowner;
  ReleaseSysCache(row);
  Oid caller = InvalidOid;
  int context = 0;
  GetUserIdAndSecContext(&caller, &context);
  SetUserIdAndSecContext(owner,
                         context | SECURITY_LOCAL_USERID_CHANGE | SECURITY_RESTRICTED_OPERATION);
  if (SPI_connect() != SPI_OK_CONNECT ||
      SPI_execute_with_args(query, count, types, values, NULL, false, 0) != SPI_OK_SELECT ||
      SPI_finish() != SPI_OK_FINISH) {
    elog(ERROR, "could not run: %s", query);
  }
  SetUserIdAndSecContext(caller, context);
}

static bool is_preloaded(void) {
  return strstr(shared_preload_libraries_string, "ouroboros") != NULL ||
         strstr(session_preload_libraries_string, "ouroboros") != NULL;
}

Datum ouroboros_install(PG_FUNCTION_ARGS) {
  const Oid relation = PG_GETARG_OID(0);
  lock_own_table(relation);
  const bytea* bundle = PG_GETARG_BYTEA_PP(1);
  ouro_error error;
  const List* names = columns_of_bundle(bundle, &error);
  ouro_model* model = names != NIL ? checked_model(bundle, names, &error) : NULL;
  if (model == NULL) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("the bundle was rejected: %s", error.message));
  }
  const Datum digest = CStringGetTextDatum(ouro_digest(model));
  const char* notes = pstrdup(ouro_notes(model));
  ouro_free(model);

  const Columns columns = columns_named(relation, names);
  Datum listed[MOST_COLUMNS], kinds[MOST_COLUMNS];
  for (int k = 0; k < columns.count; ++k) {
    listed[k] = DirectFunctionCall1(namein, CStringGetDatum(list_nth(names, k)));
    kinds[k] = ObjectIdGetDatum(columns.each[k].type);
  }
  Oid types[] = {REGCLASSOID, NAMEARRAYOID, REGTYPEARRAYOID, BYTEAOID, TEXTOID, TEXTOID, NAMEOID};
  Datum values[] = {
      ObjectIdGetDatum(relation),
      PointerGetDatum(
          construct_array(listed, columns.count, NAMEOID, NAMEDATALEN, false, TYPALIGN_CHAR)),
      PointerGetDatum(
          construct_array(kinds, columns.count, REGTYPEOID, sizeof(Oid), true, TYPALIGN_INT)),
      PointerGetDatum(bundle),
      digest,
      CStringGetTextDatum(pg_is_ascii(notes) ? notes : ""),
      DirectFunctionCall1(namein, CStringGetDatum(GetUserNameFromId(GetUserId(), false)))};
  run_as_owner("SELECT ouroboros.store($1, $2, $3, $4, $5, $6, $7)", lengthof(types), types,
               values);
  if (!is_preloaded()) {
    ereport(WARNING, errmsg("other connections will not use the model"),
            errhint("Add ouroboros to shared_preload_libraries, and restart the server."));
  }
  PG_RETURN_DATUM(digest);
}

Datum ouroboros_uninstall(PG_FUNCTION_ARGS) {
  Oid type = REGCLASSOID;
  Datum relation = PG_GETARG_DATUM(0);
  lock_own_table(DatumGetObjectId(relation));
  run_as_owner("SELECT ouroboros.forget($1)", 1, &type, &relation);
  PG_RETURN_VOID();
}

/* As EXPLAIN does, with the same privileges. Commands that have no plan are passed over. */
static void plan_each(const char* queries) {
  ListCell *statement = NULL, *planned = NULL;
  const List* statements = pg_parse_query(queries);
  MemoryContext scratch =
      AllocSetContextCreate(CurrentMemoryContext, "ouroboros plans", ALLOCSET_DEFAULT_SIZES);
  MemoryContext before = MemoryContextSwitchTo(scratch);
  foreach (statement, statements) {
    CHECK_FOR_INTERRUPTS();
    List* trees = pg_analyze_and_rewrite_fixedparams(lfirst(statement), queries, NULL, 0, NULL);
    const List* plans = pg_plan_queries(trees, queries, 0, NULL);
    foreach (planned, plans) ExecCheckRTPerms(((PlannedStmt*)lfirst(planned))->rtable, true);
    MemoryContextReset(scratch);
  }
  MemoryContextSwitchTo(before);
}

/* An error's position is in the queries, and not in the statement that passed them. */
static void place_error(void* queries) {
  const int position = geterrposition();
  if (position <= 0) return;
  errposition(0);
  internalerrposition(position);
  internalerrquery(queries);
}

Datum ouroboros_ranges(PG_FUNCTION_ARGS) {
  const Oid relation = PG_GETARG_OID(0);
  if (!may_read(relation)) aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, get_rel_name(relation));
  Datum* listed = NULL;
  int count = 0;
  deconstruct_array(PG_GETARG_ARRAYTYPE_P(1), NAMEOID, NAMEDATALEN, false, TYPALIGN_CHAR, &listed,
                    NULL, &count);
  List* names = NIL;
  for (int k = 0; k < count; ++k) names = lappend(names, NameStr(*DatumGetName(listed[k])));
  Watch* const watch = palloc(sizeof(Watch));
  Watch* const outer = current_watch;
  *watch =
      (Watch){relation, GetUserId(), columns_named(relation, names), CurrentMemoryContext, NIL};
  char* queries = text_to_cstring(PG_GETARG_TEXT_PP(2));
  ErrorContextCallback placing = {error_context_stack, place_error, queries};
  PG_TRY();
  {
    current_watch = watch;
    error_context_stack = &placing;
    plan_each(queries);
  }
  PG_FINALLY(); /* It also restores the stack of contexts. */
  { current_watch = outer; }
  PG_END_TRY();

  InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
  const ReturnSetInfo* result = (ReturnSetInfo*)fcinfo->resultinfo;
  ListCell* cell = NULL;
  foreach (cell, watch->found) {
    const Range* ranges = lfirst(cell);
    Datum ends[MOST_COLUMNS][2];
    for (int k = 0; k < count; ++k) {
      ends[k][0] = Float8GetDatum(ranges[k].low);
      ends[k][1] = Float8GetDatum(ranges[k].high);
    }
    Datum row = PointerGetDatum(construct_array(ends[0], 2 * count, FLOAT8OID, sizeof(float8),
                                                FLOAT8PASSBYVAL, TYPALIGN_DOUBLE));
    bool is_null = false;
    tuplestore_putvalues(result->setResult, result->setDesc, &row, &is_null);
  }
  PG_RETURN_VOID();
}

static const char* problem_with(const Model* model) {
  if (model == NULL) return "the table has no model";
  if (model->problem != NULL) return model->problem;
  if (!enabled_setting) return "ouroboros.enabled is off";
  return is_preloaded() ? NULL : "the server does not preload ouroboros";
}

Datum ouroboros_state(PG_FUNCTION_ARGS) {
  TupleDesc form = NULL;
  if (get_call_result_type(fcinfo, NULL, &form) != TYPEFUNC_COMPOSITE)
    elog(ERROR, "no row is expected");
  const Oid relation = PG_GETARG_OID(0);
  if (!may_read(relation) && !has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS))
    PG_RETURN_NULL();
  const Model* model = model_of(relation);
  const char* problem = problem_with(model);
  Usage* usage = model != NULL ? model->usage : NULL;
  Datum fields[3] = {0};
  bool nulls[3] = {problem == NULL, usage == NULL, usage == NULL};
  if (problem != NULL) fields[0] = CStringGetTextDatum(problem);
  if (usage != NULL) {
    fields[1] = Int64GetDatum((int64)pg_atomic_read_u64(&usage->estimates));
    fields[2] = Int64GetDatum((int64)pg_atomic_read_u64(&usage->fallbacks));
  }
  PG_RETURN_DATUM(HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(form), fields, nulls)));
}

/* At the commit, every connection drops its plans for the row's table, and reads the model again.
 */
Datum ouroboros_announce(PG_FUNCTION_ARGS) {
  if (!CALLED_AS_TRIGGER(fcinfo)) elog(ERROR, "this function is a trigger");
  const TriggerData* trigger = (TriggerData*)fcinfo->context;
  if (TRIGGER_FIRED_BY_TRUNCATE(trigger->tg_event)) CacheInvalidateRelcacheAll();
  const HeapTuple rows[] = {trigger->tg_trigtuple, trigger->tg_newtuple};
  for (size_t k = 0; k < lengthof(rows); ++k) {
    bool is_null = rows[k] == NULL;
    const Datum relation =
        is_null ? 0 : heap_getattr(rows[k], 1, RelationGetDescr(trigger->tg_relation), &is_null);
    if (!is_null && SearchSysCacheExists1(RELOID, relation))
      CacheInvalidateRelcacheByRelid(DatumGetObjectId(relation));
  }
  PG_RETURN_POINTER(NULL);
}
