#include "postgres.h"

#include "models.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/stratnum.h"
#include "access/table.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "checking.h"
#include "commands/extension.h"
#include "storage/lmgr.h"
#include "utils/array.h"
#include "utils/fmgroids.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

/* The first columns of ouroboros.models. */
enum { RELATION, NAMES, TYPES, POSITIONS, LEAST, MOST, BUNDLE, FIELDS };
static const Oid field_types[FIELDS] = {REGCLASSOID,  NAMEARRAYOID,   REGTYPEARRAYOID,
                                        INT2ARRAYOID, FLOAT8ARRAYOID, FLOAT8ARRAYOID,
                                        BYTEAOID};

typedef struct Entry {
  Oid relation;
  bool is_stale;
  Model* model; /* Null if it has none. */
} Entry;

uint64 model_readings = 0;
static HTAB* entries = NULL;
static Oid known_catalog = InvalidOid;
/* Reading catalogs may deliver an invalidation, also of the entry that is being read. */
static const Entry* reading = NULL;
static bool is_disturbed = false;

static void mark_stale(Entry* entry) {
  entry->is_stale = true;
  if (entry == reading) {
    is_disturbed = true;
  } else if (entry->model == NULL) {
    hash_search(entries, &entry->relation, HASH_REMOVE, NULL);
  }
}

static void mark_all_stale(bool only_with_models) {
  HASH_SEQ_STATUS scan;
  hash_seq_init(&scan, entries);
  for (Entry* entry = NULL; (entry = hash_seq_search(&scan)) != NULL;) {
    if (entry->model != NULL || !only_with_models) mark_stale(entry);
  }
}

static void after_table_change(Datum unused, Oid relation) {
  (void)unused;
  if (!OidIsValid(relation) || relation == known_catalog) {
    mark_all_stale(false);
    return;
  }
  Entry* entry = hash_search(entries, &relation, HASH_FIND, NULL);
  if (entry != NULL) mark_stale(entry);
}

static void after_analyze(Datum unused, int cache, uint32 hash) {
  (void)unused, (void)cache, (void)hash;
  if (OidIsValid(known_catalog)) mark_all_stale(true);
}

void prepare_models(void) {
  HASHCTL form = {.keysize = sizeof(Oid), .entrysize = sizeof(Entry)};
  entries = hash_create("ouroboros models", 64, &form, HASH_ELEM | HASH_BLOBS);
  CacheRegisterRelcacheCallback(after_table_change, 0);
  CacheRegisterSyscacheCallback(STATRELATTINH, after_analyze, 0);
}

void check_models_again(void) {
  HASH_SEQ_STATUS scan;
  hash_seq_init(&scan, entries);
  for (Entry* entry = NULL; (entry = hash_seq_search(&scan)) != NULL;) {
    if (entry->model != NULL) ItemPointerSetInvalid(&entry->model->place);
  }
  mark_all_stale(true);
}

/* Any role might make a table of that name in a database that lacks the extension. */
Oid find_catalog(void) {
  const Oid schema = get_namespace_oid("ouroboros", true);
  const Oid table = OidIsValid(schema) ? get_relname_relid("models", schema) : InvalidOid;
  if (!OidIsValid(table) || table == known_catalog) return table;
  const Oid extension = get_extension_oid("ouroboros", true);
  if (!OidIsValid(extension) || getExtensionOfObject(RelationRelationId, table) != extension) {
    return InvalidOid;
  }
  return known_catalog = table;
}

/* The number of its elements, or -1 if one is NULL. */
static int elements_of(Datum field, Datum** elements) {
  ArrayType* array = DatumGetArrayTypeP(field);
  if (array_contains_nulls(array)) return -1;
  int16 length = 0;
  bool by_value = false;
  char alignment = 0;
  int count = 0;
  get_typlenbyvalalign(ARR_ELEMTYPE(array), &length, &by_value, &alignment);
  deconstruct_array(array, ARR_ELEMTYPE(array), length, by_value, alignment, elements, NULL,
                    &count);
  return count;
}

static BlockNumber analyzed_pages(Oid relation) {
  HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(relation));
  if (!HeapTupleIsValid(row)) return 0;
  const BlockNumber pages = (BlockNumber)((Form_pg_class)GETSTRUCT(row))->relpages;
  ReleaseSysCache(row);
  return pages;
}

/* Returns the problem with it, or null. The bundle is checked only if the row is new. */
static const char* read_row(Model* model, Oid relation, HeapTuple row, TupleDesc form) {
  const char* const damaged = "its row of ouroboros.models is damaged";
  Datum fields[FIELDS];
  for (int k = 0; k < FIELDS; ++k) {
    bool is_null = k >= form->natts || TupleDescAttr(form, k)->atttypid != field_types[k];
    if (!is_null) fields[k] = heap_getattr(row, k + 1, form, &is_null);
    if (is_null) return damaged;
  }
  Datum *names = NULL, *types = NULL, *positions = NULL, *least = NULL, *most = NULL;
  const int count = elements_of(fields[NAMES], &names);
  if (count < 1 || count > MOST_COLUMNS || elements_of(fields[TYPES], &types) != count ||
      elements_of(fields[POSITIONS], &positions) != count) {
    return damaged;
  }
  const bool has_ends =
      elements_of(fields[LEAST], &least) == count && elements_of(fields[MOST], &most) == count;

  List* listed = NIL;
  model->columns.count = count;
  model->pages = analyzed_pages(relation);
  for (int k = 0; k < count; ++k) {
    Column* column = &model->columns.each[k];
    char* name = NameStr(*DatumGetName(names[k]));
    const AttrNumber position = DatumGetInt16(positions[k]);
    if (get_attnum(relation, name) != position || !describe_column(relation, position, column) ||
        column->type != DatumGetObjectId(types[k])) {
      return "one of its columns was dropped, renamed or changed";
    }
    listed = lappend(listed, name);
    model->drifts[k] = (Drift){0};
    if (!has_ends) continue;
    const Range trained = {DatumGetFloat8(least[k]), DatumGetFloat8(most[k])};
    if (-FAR <= trained.low && trained.low <= trained.high && trained.high <= FAR)
      model->drifts[k] = read_drift(relation, column, trained);
  }

  const TransactionId writer = HeapTupleHeaderGetRawXmin(row->t_data);
  if (!ItemPointerIsValid(&model->place) || !ItemPointerEquals(&model->place, &row->t_self) ||
      model->written_by != writer) {
    ouro_model* network = checked_model(DatumGetByteaPP(fields[BUNDLE]), listed, &model->verdict);
    ouro_free(model->network);
    model->network = network;
    model->place = row->t_self;
    model->written_by = writer;
  }
  return model->network != NULL ? NULL : model->verdict.message;
}

static void drop_model(Entry* entry) {
  if (entry->model == NULL) return;
  ouro_free(entry->model->network);
  pfree(entry->model);
  entry->model = NULL;
}

/* False if the catalog is locked. A query must not wait for that.
 *
 * SnapshotSelf sees the latest row whatever the query's isolation level, and takes no part in
 * serialization conflicts. If it misses a row that is being replaced, an invalidation follows. */
static bool read_entry(Entry* entry) {
  const Oid table = find_catalog();
  if (OidIsValid(table) && !ConditionalLockRelationOid(table, AccessShareLock)) return false;
  if (!OidIsValid(table) || !SearchSysCacheExists1(RELOID, ObjectIdGetDatum(table))) {
    drop_model(entry);
    return true;
  }
  Relation catalog = table_open(table, NoLock);
  ScanKeyData key;
  ScanKeyInit(&key, RELATION + 1, BTEqualStrategyNumber, F_OIDEQ,
              ObjectIdGetDatum(entry->relation));
  SysScanDesc scan = systable_beginscan(catalog, InvalidOid, false, SnapshotSelf, 1, &key);
  HeapTuple row = systable_getnext(scan);
  if (HeapTupleIsValid(row)) {
    if (entry->model == NULL) {
      entry->model = MemoryContextAllocZero(TopMemoryContext, sizeof(Model));
      entry->model->usage = usage_of(entry->relation);
    }
    entry->model->problem = read_row(entry->model, entry->relation, row, RelationGetDescr(catalog));
  } else {
    drop_model(entry);
  }
  systable_endscan(scan);
  table_close(catalog, AccessShareLock);
  return true;
}

const Model* model_of(Oid relation) {
  bool found = false;
  Entry* entry = hash_search(entries, &relation, HASH_ENTER, &found);
  if (!found) *entry = (Entry){relation, true, NULL};
  if (!entry->is_stale) return entry->model;
  if (!ActiveSnapshotSet()) return NULL; /* It keeps the bundle from being vacuumed away. */
  ++model_readings;
  reading = entry;
  is_disturbed = false;
  const bool is_read = read_entry(entry);
  entry->is_stale = !is_read || is_disturbed;
  reading = NULL;
  return is_read ? entry->model : NULL;
}
