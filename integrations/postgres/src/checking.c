#include "postgres.h"

#include "checking.h"

#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "ranges.h"

/* Every connection checks each model that it uses, and cannot be interrupted meanwhile. */
#define WORK_LIMIT UINT64CONST(1000000000)
#define MAX_BYTES (UINT64CONST(16) << 20)

char* signers_setting = NULL;

/* As a JSON string in ASCII. */
static void append_input(StringInfo text, const char* column, const char* end) {
  const unsigned char* at =
      (const unsigned char*)pg_server_to_any(column, (int)strlen(column), PG_UTF8);
  appendStringInfoChar(text, '"');
  for (; *at != '\0'; at += pg_utf_mblen(at)) {
    const pg_wchar code = utf8_to_unicode(at);
    if (code > 0xFFFF) {
      appendStringInfo(text, "\\u%04x\\u%04x", 0xD800 + ((code - 0x10000) >> 10),
                       0xDC00 + (code & 0x3FF));
    } else if (code < ' ' || code > '~' || code == '"' || code == '\\') {
      appendStringInfo(text, "\\u%04x", code);
    } else {
      appendStringInfoChar(text, (char)code);
    }
  }
  appendStringInfo(text, "_%s\"", end);
}

static void append_inputs(StringInfo text, const List* names, const char* end) {
  for (int k = 0; k < list_length(names); ++k) {
    if (k > 0) appendStringInfoChar(text, ',');
    append_input(text, list_nth(names, k), end);
  }
}

static char* output_name(int index) {
  return index == 0 ? "log_share" : psprintf("share_%d", index);
}

/* A wider predicate never makes an output smaller, and no estimate is above the table's size. */
static char* required_spec(const List* names) {
  StringInfoData text;
  initStringInfo(&text);
  appendStringInfoString(&text, "{\"inputs\":[");
  for (int k = 0; k < 2 * list_length(names); ++k) {
    appendStringInfoString(&text, k > 0 ? ",{\"name\":" : "{\"name\":");
    append_input(&text, list_nth(names, k / 2), k % 2 == 0 ? "low" : "high");
    appendStringInfo(&text, ",\"range\":[%g,%g],\"integer\":false}", NULL_VALUE, FAR);
  }
  appendStringInfoString(&text, "],\"outputs\":[");
  for (int k = 0; k <= list_length(names); ++k) {
    appendStringInfo(&text, "%s\"%s\"", k > 0 ? "," : "", output_name(k));
  }
  appendStringInfoString(&text, "],\"specs\":[");
  for (int k = 0; k <= list_length(names); ++k) {
    appendStringInfo(&text,
                     "{\"name\":\"a wider predicate never gets a smaller %s\","
                     "\"kind\":\"monotonicity\",\"when\":[{}],\"output\":\"%s\",\"increasing\":[",
                     output_name(k), output_name(k));
    append_inputs(&text, names, "high");
    appendStringInfoString(&text, "],\"decreasing\":[");
    append_inputs(&text, names, "low");
    appendStringInfoString(&text, "],\"tolerance\":0},");
  }
  appendStringInfoString(&text,
                         "{\"name\":\"no estimate is above the table's size\","
                         "\"kind\":\"reachability\",\"when\":[{}],"
                         "\"then\":[[{\"terms\":{\"log_share\":1},\"op\":\"<=\",\"bound\":0}]],"
                         "\"class_in\":[]}]}");
  return text.data;
}

static ouro_model* loaded(const bytea* bundle, const char* required, ouro_error* error) {
  ouro_options options = OURO_OPTIONS_INIT;
  options.require = required;
  options.signers = signers_setting != NULL && *signers_setting != '\0' ? signers_setting : NULL;
  options.work_limit = WORK_LIMIT;
  options.max_bytes = MAX_BYTES;
  options.no_counts = 1;
  ouro_model* model = NULL;
  ouro_load_memory(VARDATA_ANY(bundle), VARSIZE_ANY_EXHDR(bundle), &options, &model, error);
  /* The message may quote the bundle, in what need not be the server's encoding. */
  for (char* at = error->message; *at != '\0'; ++at) {
    if (IS_HIGHBIT_SET(*at)) *at = '?';
  }
  return model;
}

ouro_model* checked_model(const bytea* bundle, const List* names, ouro_error* error) {
  return loaded(bundle, required_spec(names), error);
}

List* columns_of_bundle(const bytea* bundle, ouro_error* error) {
  ouro_model* model = loaded(bundle, NULL, error);
  if (model == NULL) return NIL;
  char names[MOST_COLUMNS][4 * NAMEDATALEN];
  const size_t count = ouro_input_count(model) / 2, suffix = strlen("_low");
  bool fits = 0 < count && count <= MOST_COLUMNS;
  for (size_t k = 0; fits && k < count; ++k) {
    const char* input = ouro_input_name(model, 2 * k);
    const size_t length = strlen(input);
    fits =
        suffix < length && length < sizeof names[k] && strcmp(input + length - suffix, "_low") == 0;
    if (fits) strlcpy(names[k], input, length - suffix + 1);
  }
  ouro_free(model);
  strlcpy(error->message, "it does not come from `ouroboros postgres train`",
          sizeof error->message);
  List* columns = NIL;
  for (size_t k = 0; fits && k < count; ++k) {
    columns = lappend(columns, pstrdup(pg_any_to_server(names[k], (int)strlen(names[k]), PG_UTF8)));
  }
  return columns;
}
