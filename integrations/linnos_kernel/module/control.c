/* `dmsetup message` and `dmsetup status`. docs/applications/linnos.md lists those for users. */
#include <linux/mm.h>
#include <linux/percpu.h>
#include <linux/slab.h>
#include <linux/string.h>

#include "target.h"

#define TRACE_ROWS 65536
#define ROW_TEXT 128 /* More than a line of the trace takes, or a score. */

static const char* const policy_names[POLICIES] = {"model", "primary", "round-robin", "threshold"};
static const char* const count_names[COUNTS] = {
    "reads",   "predicted_slow", "redirected",    "mispredicted", "probes",
    "retried", "failed_writes",  "failed_copies", "failed_saves", "trace_lost"};

static int refuse(const char* why) {
  DMERR("%s", why);
  return -EINVAL;
}

static struct linnos_model* current_model(struct linnos* target) {
  return rcu_dereference_protected(target->model, lockdep_is_held(&target->control));
}

static void free_model(struct linnos_model* model) {
  if (model) free_percpu(model->scratch);
  kvfree(model);
}

void linnos_replace_model(struct linnos* target, struct linnos_model* model) {
  struct linnos_model* old = rcu_replace_pointer(target->model, model, true);

  if (old) synchronize_rcu();
  free_model(old);
}

/* An answer overwrites the message, so all numbers are read first. Free them with kvfree. */
static s64* numbers_in(unsigned int count, char** words) {
  s64* numbers;
  unsigned int k;

  if (count == 0 || count > LINNOS_MAX_NUMBERS) return ERR_PTR(refuse("give 1 to 16384 numbers"));
  numbers = kvmalloc_array(count, sizeof(*numbers), GFP_KERNEL);
  if (!numbers) return ERR_PTR(-ENOMEM);
  for (k = 0; k < count; ++k) {
    if (kstrtos64(words[k], 10, &numbers[k])) {
      kvfree(numbers);
      return ERR_PTR(refuse("a word is not a number"));
    }
  }
  return numbers;
}

static int read_threshold(const char* word, u32* threshold) {
  if (kstrtou32(word, 10, threshold) == 0 && *threshold > 0) return 0;
  return refuse("a threshold is a number of microseconds above 0");
}

static int fill_model(struct linnos_model* model, unsigned int argc, char** argv) {
  const char* fault;
  s64* numbers;

  if (argc < 2 || strlen(argv[0]) != LINNOS_DIGEST_DIGITS ||
      strspn(argv[0], "0123456789abcdef") != LINNOS_DIGEST_DIGITS) {
    return refuse("load a model with ouro-linnos, which checks its proof");
  }
  strscpy(model->digest, argv[0], sizeof(model->digest));
  if (read_threshold(argv[1], &model->threshold)) return -EINVAL;
  numbers = numbers_in(argc - 2, argv + 2);
  if (IS_ERR(numbers)) return PTR_ERR(numbers);
  fault = linnos_unpack(numbers, argc - 2, &model->weights);
  kvfree(numbers);
  if (fault) return refuse(fault);
  model->scratch =
      __alloc_percpu(OURO_INT_SCRATCH(model->weights.network.widest) * sizeof(ouro_int_term),
                     __alignof__(ouro_int_term));
  return model->scratch ? 0 : -ENOMEM;
}

static int set_model(struct linnos* target, unsigned int argc, char** argv) {
  struct linnos_model* model = NULL;

  if (argc != 1 || strcasecmp(argv[0], "none") != 0) {
    int error;

    model = kvzalloc(sizeof(*model), GFP_KERNEL);
    error = model ? fill_model(model, argc, argv) : -ENOMEM;
    if (error) {
      free_model(model);
      return error;
    }
  }
  linnos_replace_model(target, model);
  return 0;
}

static int set_policy(struct linnos* target, unsigned int argc, char** argv) {
  const int policy = argc ? match_string(policy_names, POLICIES, argv[0]) : -1;
  u32 threshold = target->threshold;

  if (policy < 0 || argc != (policy == BY_THRESHOLD ? 2 : 1)) {
    return refuse("the policies are model, primary, round-robin and threshold MICROSECONDS");
  }
  if (argc == 2 && read_threshold(argv[1], &threshold)) return -EINVAL;
  WRITE_ONCE(target->threshold, threshold);
  WRITE_ONCE(target->policy, policy);
  return 0;
}

static int predict(struct linnos* target, unsigned int argc, char** argv, char* result,
                   unsigned int maxlen) {
  const struct linnos_model* model = current_model(target);
  unsigned int at, sz = 0;
  s64* features;

  if (!model) return refuse("there is no model");
  if (argc % LINNOS_FEATURES) return refuse("a row has 9 numbers");
  features = numbers_in(argc, argv);
  if (IS_ERR(features)) return PTR_ERR(features);
  for (at = 0; at < argc; at += LINNOS_FEATURES) {
    DMEMIT("%lld\n", linnos_run(model, features + at));
    cond_resched();
  }
  kvfree(features);
  return 1;
}

/* Messages are the only reader, and completions put rows in under the lock. */
static int drain_trace(struct linnos* target, char* result, unsigned int maxlen) {
  s64 features[LINNOS_FEATURES];
  struct linnos_row row;
  unsigned int k, sz = 0;

  DMEMIT("%s", "");
  while (kfifo_initialized(&target->trace) && sz + ROW_TEXT < maxlen &&
         kfifo_out_spinlocked(&target->trace, &row, 1, &target->lock)) {
    linnos_features(&row.before, row.queue, features);
    for (k = 0; k < LINNOS_FEATURES; ++k) DMEMIT("%lld,", features[k]);
    DMEMIT("%u\n", row.latency);
  }
  return 1;
}

static int trace(struct linnos* target, unsigned int argc, char** argv, char* result,
                 unsigned int maxlen) {
  const bool on = argc == 1 && strcasecmp(argv[0], "on") == 0;

  if (argc == 1 && strcasecmp(argv[0], "read") == 0) return drain_trace(target, result, maxlen);
  if (!on && (argc != 1 || strcasecmp(argv[0], "off") != 0)) {
    return refuse("trace takes on, off or read");
  }
  if (on && !kfifo_initialized(&target->trace)) {
    const size_t bytes = TRACE_ROWS * sizeof(struct linnos_row);
    void* rows = kvmalloc(bytes, GFP_KERNEL);

    if (!rows) return -ENOMEM;
    kfifo_init(&target->trace, rows, bytes);
  }
  spin_lock_irq(&target->lock);
  if (on) kfifo_reset(&target->trace);
  target->tracing = on;
  spin_unlock_irq(&target->lock);
  return 0;
}

int linnos_message(struct dm_target* ti, unsigned int argc, char** argv, char* result,
                   unsigned int maxlen) {
  struct linnos* target = ti->private;
  int status;

  mutex_lock(&target->control);
  if (strcasecmp(argv[0], "model") == 0) {
    status = set_model(target, argc - 1, argv + 1);
  } else if (strcasecmp(argv[0], "policy") == 0) {
    status = set_policy(target, argc - 1, argv + 1);
  } else if (strcasecmp(argv[0], "predict") == 0) {
    status = predict(target, argc - 1, argv + 1, result, maxlen);
  } else if (strcasecmp(argv[0], "trace") == 0) {
    status = trace(target, argc - 1, argv + 1, result, maxlen);
  } else {
    status = refuse("the messages are model, policy, predict and trace");
  }
  mutex_unlock(&target->control);
  return status;
}

void linnos_status(struct dm_target* ti, status_type_t type, unsigned int flags, char* result,
                   unsigned int maxlen) {
  static const char* const leg_names[] = {"primary", "replica", "no"};
  struct linnos* target = ti->private;
  const struct linnos_model* model;
  unsigned int k, sz = 0;

  DMEMIT("%s", "");
  if (type == STATUSTYPE_TABLE) {
    DMEMIT("%s %s %s", target->legs[PRIMARY]->name, target->legs[REPLICA]->name,
           target->state.device->name);
  }
  if (type != STATUSTYPE_INFO) return;
  for (k = 0; k < COUNTS; ++k) {
    DMEMIT("%s=%lld ", count_names[k], (long long)atomic64_read(&target->counts[k]));
  }
  DMEMIT("stale_regions=%llu ", (unsigned long long)linnos_stale_regions(&target->state));
  DMEMIT("pinned=%s policy=%s ", leg_names[atomic_read(&target->state.pinned)],
         policy_names[READ_ONCE(target->policy)]);
  rcu_read_lock();
  model = rcu_dereference(target->model);
  DMEMIT("model=%s", model ? model->digest : "none");
  rcu_read_unlock();
}
