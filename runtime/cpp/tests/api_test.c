/* The public header, from C99. Files are written in the working directory. */
#include <math.h>
#include <string.h>

#include "expect.h"
#include "ouroboros.h"
#include "small_bundles.h"

static const float kUntouched = -12345.0F;
static const char kPath[] = "api_test.ouro";

static ouro_error error;

static bool says(const char* words) { return strstr(error.message, words) != NULL; }

/* Also confirms what holds after every load: a model and no message, or the other way round. */
static ouro_status load(const char* bound, const ouro_options* options) {
  size_t size = 0;
  const char* bytes = example_bundle(bound, &size);
  ouro_model* model = (ouro_model*)&error;
  memset(&error, 'x', sizeof error);
  const ouro_status status = ouro_load_memory(bytes, size, options, &model, &error);
  EXPECT((model != NULL) == (status == OURO_OK));
  EXPECT((strlen(error.message) == 0) == (status == OURO_OK));
  ouro_free(model);
  return status;
}

static ouro_model* example(uint32_t clamp) {
  ouro_options options = OURO_OPTIONS_INIT;
  options.clamp = clamp;
  size_t size = 0;
  const char* bytes = example_bundle("0.5", &size);
  ouro_model* model = NULL;
  EXPECT(ouro_load_memory(bytes, size, &options, &model, NULL) == OURO_OK);
  return model;
}

static bool answers(const ouro_model* model, float x, float n, float expected) {
  const float row[] = {x, n};
  float y = kUntouched;
  return ouro_infer(model, row, &y) == OURO_OK && y == expected;
}

static bool refuses(const ouro_model* model, float x, float n, ouro_status expected) {
  const float row[] = {x, n};
  float y = kUntouched;
  return ouro_infer(model, row, &y) == expected && y == kUntouched;
}

static void test_null_arguments(void) {
  ouro_model* model = (ouro_model*)&error;
  EXPECT(ouro_load(NULL, NULL, &model, &error) == OURO_ERROR_ARGUMENT && says("null"));
  EXPECT(model == NULL);
  EXPECT(ouro_load(kPath, NULL, NULL, NULL) == OURO_ERROR_ARGUMENT);
  EXPECT(ouro_load_memory(NULL, 100, NULL, &model, NULL) == OURO_ERROR_ARGUMENT);
  EXPECT(ouro_load_memory("", 0, NULL, NULL, NULL) == OURO_ERROR_ARGUMENT);
  EXPECT(ouro_load_memory("", 0, NULL, &model, NULL) == OURO_ERROR_FORMAT);
  ouro_free(NULL);
  EXPECT(ouro_input_count(NULL) == 0 && ouro_output_count(NULL) == 0);
  EXPECT(ouro_input_name(NULL, 0) == NULL && ouro_output_name(NULL, 0) == NULL);
  EXPECT(ouro_spec_text(NULL) == NULL && ouro_kernel_name(NULL) == NULL);

  const float row[] = {0, 0};
  float y = kUntouched;
  size_t answered = 7;
  model = example(0);
  EXPECT(ouro_infer(NULL, row, &y) == OURO_ERROR_ARGUMENT);
  EXPECT(ouro_infer(model, NULL, &y) == OURO_ERROR_ARGUMENT);
  EXPECT(ouro_infer(model, row, NULL) == OURO_ERROR_ARGUMENT);
  EXPECT(ouro_infer_batch(NULL, row, 1, &y, &answered) == OURO_ERROR_ARGUMENT && answered == 0);
  EXPECT(ouro_infer_batch(model, NULL, 1, &y, NULL) == OURO_ERROR_ARGUMENT);
  EXPECT(ouro_infer_batch(model, row, 1, NULL, NULL) == OURO_ERROR_ARGUMENT);
  EXPECT(ouro_infer_batch(model, NULL, 0, NULL, NULL) == OURO_OK);
  EXPECT(y == kUntouched);
  ouro_free(model);
}

static void test_size_of_options(void) {
  struct {
    ouro_options known;
    uint64_t added_later;
  } later = {OURO_OPTIONS_INIT, 0};
  EXPECT(load("0.5", NULL) == OURO_OK);
  later.known.size = sizeof later;
  EXPECT(load("0.5", &later.known) == OURO_OK);
  later.added_later = 1;
  EXPECT(load("0.5", &later.known) == OURO_ERROR_ARGUMENT && says("does not know"));

  later.known.size = offsetof(ouro_options, unknown_as_missing); /* From an earlier header. */
  EXPECT(load("0.5", &later.known) == OURO_OK);

  const size_t wrong[] = {0, later.known.size - 1, SIZE_MAX};
  for (size_t k = 0; k < 3; ++k) {
    later.known.size = wrong[k];
    EXPECT(load("0.5", &later.known) == OURO_ERROR_ARGUMENT && says("OURO_OPTIONS_INIT"));
  }
}

static void test_verdicts(void) {
  ouro_options options = OURO_OPTIONS_INIT;
  EXPECT(load("1.5", &options) == OURO_ERROR_PROOF && says("spec 1 ('floor')"));

  char required[512];
  options.require = required;
  snprintf(required, sizeof required, "%s", example_spec("0.5"));
  EXPECT(load("0.5", &options) == OURO_OK);
  EXPECT(load("0.75", &options) == OURO_OK);
  EXPECT(load("0.25", &options) == OURO_ERROR_REQUIREMENT && says("required spec 1"));
  options.require = "";
  EXPECT(load("0.5", &options) == OURO_ERROR_ARGUMENT && says("the required spec, byte 0"));
}

static void test_limits_and_kernels(void) {
  ouro_options options = OURO_OPTIONS_INIT;
  size_t size = 0;
  example_bundle("0.5", &size);
  options.max_bytes = size - 1;
  EXPECT(load("0.5", &options) == OURO_ERROR_LIMIT && says("larger than the limit"));
  options.max_bytes = size;
  options.work_limit = 1;
  EXPECT(load("0.5", &options) == OURO_ERROR_LIMIT && says("work limit of 1:"));
  options.work_limit = UINT64_MAX;
  options.kernel = "scalar";
  EXPECT(load("0.5", &options) == OURO_OK);
  options.kernel = "abacus";
  EXPECT(load("0.5", &options) == OURO_ERROR_ARGUMENT && says("choose one of: scalar"));
}

static void test_paths(void) {
  size_t size = 0;
  const char* bytes = example_bundle("0.5", &size);
  FILE* file = fopen(kPath, "wb");
  EXPECT(file != NULL && fwrite(bytes, 1, size, file) == size);
  EXPECT(file != NULL && fclose(file) == 0);

  ouro_model* model = NULL;
  ouro_options options = OURO_OPTIONS_INIT;
  EXPECT(ouro_load(kPath, &options, &model, &error) == OURO_OK && answers(model, 0.5F, 3, 7.5F));
  ouro_free(model);
  options.max_bytes = size - 1;
  EXPECT(ouro_load(kPath, &options, &model, &error) == OURO_ERROR_LIMIT && model == NULL);

  EXPECT(remove(kPath) == 0);
  EXPECT(ouro_load(kPath, NULL, &model, &error) == OURO_ERROR_IO && says(kPath));
  EXPECT(ouro_load(".", NULL, &model, &error) == OURO_ERROR_IO);
}

static void test_a_long_message_ends_on_a_whole_letter(void) {
  for (size_t start = 0; start < 2; ++start) {
    char path[1024] = "x";
    for (size_t at = start; at < 1000; at += 2) {
      path[at] = '\xC2';
      path[at + 1] = '\xB5';
    }
    ouro_model* model = NULL;
    EXPECT(ouro_load(path, NULL, &model, &error) == OURO_ERROR_IO);
    const size_t size = strlen(error.message);
    EXPECT(size >= sizeof error.message - 2 && error.message[size - 1] == '\xB5');
  }
}

static void test_memory_at_any_alignment_is_not_kept(void) {
  size_t size = 0;
  const char* bytes = example_bundle("0.5", &size);
  for (size_t offset = 0; offset < 8; ++offset) {
    char* buffer = malloc(offset + size);
    if (buffer == NULL) abort();
    memcpy(buffer + offset, bytes, size);
    ouro_model* model = NULL;
    EXPECT(ouro_load_memory(buffer + offset, size, NULL, &model, NULL) == OURO_OK);
    memset(buffer, 0xFF, offset + size);
    EXPECT(answers(model, 0.25F, 10, 21.25F));
    EXPECT(model != NULL && strcmp(ouro_spec_text(model), example_spec("0.5")) == 0);
    free(buffer);
    ouro_free(model);
  }
}

static void test_names(void) {
  ouro_model* model = example(0);
  if (model == NULL) return;
  EXPECT(ouro_input_count(model) == 2 && ouro_output_count(model) == 1);
  EXPECT(strcmp(ouro_input_name(model, 0), "x") == 0);
  EXPECT(strcmp(ouro_input_name(model, 1), "n") == 0);
  EXPECT(strcmp(ouro_output_name(model, 0), "\xC2\xB5s") == 0);
  EXPECT(ouro_input_name(model, 2) == NULL && ouro_output_name(model, 1) == NULL);
  EXPECT(ouro_input_name(model, SIZE_MAX) == NULL);
  EXPECT(strlen(ouro_kernel_name(model)) > 0);
  ouro_free(model);
}

static void test_the_domain(void) {
  ouro_model* model = example(0);
  EXPECT(answers(model, 0, 0, 1) && answers(model, -0.0F, -0.0F, 1) && answers(model, 1, 10, 22));
  EXPECT(refuses(model, 1 + 0x1p-23F, 0, OURO_ERROR_DOMAIN));
  EXPECT(refuses(model, -0x1p-126F, 0, OURO_ERROR_DOMAIN));
  EXPECT(refuses(model, 0, 11, OURO_ERROR_DOMAIN) && refuses(model, 0, -1, OURO_ERROR_DOMAIN));
  EXPECT(refuses(model, INFINITY, 0, OURO_ERROR_DOMAIN));
  EXPECT(refuses(model, NAN, 0, OURO_ERROR_NAN) && refuses(model, 2, NAN, OURO_ERROR_NAN));
  EXPECT(refuses(model, 0, 0.5F, OURO_ERROR_FRACTION));
  EXPECT(refuses(model, 2, 10.5F, OURO_ERROR_FRACTION));
  ouro_free(model);
}

static void test_clamping(void) {
  ouro_model* model = example(1);
  EXPECT(answers(model, 0.5F, 3, 7.5F));
  EXPECT(answers(model, 2, -5, 2) && answers(model, -INFINITY, INFINITY, 21));
  EXPECT(refuses(model, NAN, 0, OURO_ERROR_NAN));
  EXPECT(refuses(model, 0, 0.5F, OURO_ERROR_FRACTION));
  EXPECT(refuses(model, 0, 10.5F, OURO_ERROR_FRACTION));
  ouro_free(model);
}

static void test_a_batch_stops_at_its_first_bad_row(void) {
  enum { kRows = 29 };
  ouro_model* model = example(0);
  for (size_t bad = 0; bad <= kRows; ++bad) {
    float rows[2 * kRows], ys[kRows];
    for (size_t r = 0; r < kRows; ++r) {
      rows[2 * r] = r > bad ? NAN : (float)r / 32;
      rows[2 * r + 1] = r == bad ? 11 : (float)(r % 11);
      ys[r] = kUntouched;
    }
    size_t answered = SIZE_MAX;
    const ouro_status expected = bad == kRows ? OURO_OK : OURO_ERROR_DOMAIN;
    EXPECT(ouro_infer_batch(model, rows, kRows, ys, &answered) == expected && answered == bad);
    EXPECT(ouro_infer_batch(model, rows, kRows, ys, NULL) == expected);
    for (size_t r = 0; r < kRows; ++r) {
      EXPECT(ys[r] == (r < bad ? rows[2 * r] + 2 * rows[2 * r + 1] + 1 : kUntouched));
    }
  }
  ouro_free(model);
}

/* One past the last status too, which has a sentence of its own. */
static void test_each_status_has_its_own_sentence(void) {
  for (int a = OURO_OK; a <= OURO_ERROR_PRECISION + 1; ++a) {
    for (int b = OURO_OK; b < a; ++b) {
      EXPECT(strcmp(ouro_status_message((ouro_status)a), ouro_status_message((ouro_status)b)) != 0);
    }
  }
}

int main(void) {
  test_null_arguments();
  test_size_of_options();
  test_verdicts();
  test_limits_and_kernels();
  test_paths();
  test_a_long_message_ends_on_a_whole_letter();
  test_memory_at_any_alignment_is_not_kept();
  test_names();
  test_the_domain();
  test_clamping();
  test_a_batch_stops_at_its_first_bad_row();
  test_each_status_has_its_own_sentence();
  return verdict();
}
