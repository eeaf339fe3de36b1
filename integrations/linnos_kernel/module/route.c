/* Chooses the leg for each read, and keeps watching the primary while reads avoid it.
 *
 * The first page of a redirected read is also read from the primary, as a probe that nobody waits
 * for, one at a time and 1 ms apart at least. Suspending or removing the pair waits for a probe.
 */
#include <linux/ktime.h>
#include <linux/percpu.h>

#include "target.h"

#define PROBE_PAUSE_NS NSEC_PER_MSEC

s64 linnos_run(const struct linnos_model* model, const s64* features) {
  const s64 score = linnos_score(&model->weights.network, features, get_cpu_ptr(model->scratch));
  put_cpu_ptr(model->scratch);
  return score;
}

static void predict(struct linnos* target, enum linnos_policy policy,
                    struct linnos_forecast* forecast) {
  const struct linnos_model* model;
  s64 features[LINNOS_FEATURES];

  if (policy == BY_THRESHOLD) {
    forecast->threshold = READ_ONCE(target->threshold);
    forecast->slow = forecast->row.before.latency[LINNOS_PAST - 1] > forecast->threshold;
  }
  if (policy != BY_MODEL) return;
  rcu_read_lock();
  model = rcu_dereference(target->model);
  if (model) {
    linnos_features(&forecast->row.before, forecast->row.queue, features);
    forecast->threshold = model->threshold;
    forecast->slow = linnos_run(model, features) > 0;
  }
  rcu_read_unlock();
}

/* For each read of the primary, probes included. A failure says nothing about latency. */
void linnos_learn(struct linnos* target, const struct linnos_forecast* forecast, bool failed) {
  struct linnos_row row = forecast->row;
  unsigned long flags;

  atomic_dec(&target->queue);
  if (failed) return;
  row.latency = min_t(u64, div_u64(ktime_get_ns() - forecast->started, NSEC_PER_USEC), U32_MAX);
  if (forecast->threshold && forecast->slow != (row.latency > forecast->threshold)) {
    linnos_count(target, MISPREDICTED);
  }
  spin_lock_irqsave(&target->lock, flags);
  linnos_remember(&target->history, row.queue, row.latency);
  if (target->tracing && !kfifo_put(&target->trace, row)) linnos_count(target, TRACE_LOST);
  spin_unlock_irqrestore(&target->lock, flags);
}

static void probe_done(struct bio* bio) {
  struct linnos* target = bio->bi_private;
  unsigned long flags;

  linnos_learn(target, &target->probe.forecast, bio->bi_status != BLK_STS_OK);
  bio_uninit(bio);
  spin_lock_irqsave(&target->lock, flags);
  target->probe.in_flight = false;
  target->probe.not_before = ktime_get_ns() + PROBE_PAUSE_NS;
  wake_up(&target->probe.idle); /* Under the lock, since a waiter may then free the target. */
  spin_unlock_irqrestore(&target->lock, flags);
}

/* Repeats the start of a redirected read on the primary, into a page of our own. */
static void probe(struct linnos* target, const struct bio* read,
                  const struct linnos_forecast* forecast) {
  struct linnos_probe* probe = &target->probe;
  unsigned long flags;
  bool due;

  spin_lock_irqsave(&target->lock, flags);
  due = !probe->in_flight && forecast->started >= probe->not_before;
  if (due) probe->in_flight = true;
  spin_unlock_irqrestore(&target->lock, flags);
  if (!due) return;

  probe->forecast = *forecast;
  bio_init(&probe->bio, target->legs[PRIMARY]->bdev, &probe->vector, 1, REQ_OP_READ);
  __bio_add_page(&probe->bio, probe->page, min_t(u32, read->bi_iter.bi_size, PAGE_SIZE), 0);
  probe->bio.bi_iter.bi_sector = read->bi_iter.bi_sector;
  probe->bio.bi_private = target;
  probe->bio.bi_end_io = probe_done;
  linnos_count(target, PROBES);
  atomic_inc(&target->queue);
  submit_bio_noacct(&probe->bio);
}

void linnos_await_probe(struct linnos* target) {
  spin_lock_irq(&target->lock);
  wait_event_lock_irq(target->probe.idle, !target->probe.in_flight, target->lock);
  spin_unlock_irq(&target->lock);
}

enum linnos_leg linnos_route(struct linnos* target, const struct bio* read,
                             struct linnos_forecast* forecast) {
  const enum linnos_policy policy = READ_ONCE(target->policy);
  const u64 turn = atomic64_inc_return(&target->counts[READS]);
  enum linnos_leg leg = atomic_read(&target->state.pinned);
  unsigned long flags;

  *forecast = (struct linnos_forecast){.started = ktime_get_ns()};
  spin_lock_irqsave(&target->lock, flags);
  forecast->row.before = target->history;
  spin_unlock_irqrestore(&target->lock, flags);
  forecast->row.queue = atomic_read(&target->queue) + 1;

  if (leg == NO_LEG) {
    predict(target, policy, forecast);
    leg = forecast->slow || (policy == ROUND_ROBIN && turn % 2) ? REPLICA : PRIMARY;
  }
  if (leg == REPLICA) linnos_count(target, REDIRECTED);
  if (forecast->slow) {
    linnos_count(target, PREDICTED_SLOW);
    if (read->bi_iter.bi_size) probe(target, read, forecast);
  }
  return leg;
}
