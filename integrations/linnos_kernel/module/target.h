/* The state of one linnos target. */
#ifndef LINNOS_TARGET_H
#define LINNOS_TARGET_H

#include <linux/bio.h>
#include <linux/device-mapper.h>
#include <linux/dm-dirty-log.h>
#include <linux/kfifo.h>
#include <linux/llist.h>
#include <linux/mempool.h>
#include <linux/mutex.h>
#include <linux/rbtree.h>
#include <linux/spinlock.h>
#include <linux/wait.h>
#include <linux/workqueue.h>

#include "wire.h"

#define DM_MSG_PREFIX "linnos"
#define LINNOS_DIGEST_DIGITS 64
#define LINNOS_MAX_REGIONS (3072 * 8) /* What fits in 4 KiB, after the dirty log's header. */
#define LINNOS_WRITE_PAGES 32         /* A longer write is split. */
#define NO_REGION ((region_t)-1)

enum linnos_leg { PRIMARY, REPLICA, NO_LEG };
enum linnos_policy { BY_MODEL, PRIMARY_ONLY, ROUND_ROBIN, BY_THRESHOLD, POLICIES };
enum linnos_count {
  READS,
  PREDICTED_SLOW,
  REDIRECTED,
  MISPREDICTED,
  PROBES,
  RETRIED,
  FAILED_WRITES,
  FAILED_COPIES,
  FAILED_SAVES,
  TRACE_LOST,
  COUNTS
};

struct linnos_model {
  char digest[LINNOS_DIGEST_DIGITS + 1];
  u32 threshold; /* The microseconds above which it was taught that a read is slow. */
  ouro_int_term __percpu* scratch;
  linnos_network weights;
};

/* A row of the trace. */
struct linnos_row {
  linnos_history before;
  u32 queue;
  u32 latency;
};

/* What was known and predicted when a read began. */
struct linnos_forecast {
  struct linnos_row row;
  u64 started;
  u32 threshold; /* 0 if nothing was predicted. */
  bool slow;
};

/* A read of the primary whose data nobody waits for. There is at most one at a time. */
struct linnos_probe {
  struct bio bio;
  struct bio_vec vector;
  struct page* page;
  struct linnos_forecast forecast;
  u64 not_before;
  bool in_flight;
  wait_queue_head_t idle;
};

/* Sectors that a write or a copy holds, or waits for. */
struct linnos_range {
  sector_t first, last;
  void (*granted)(struct linnos_range* range);
  unsigned int ahead; /* The overlapping ranges that came earlier and have not ended. */
  struct rb_node node;
  sector_t subtree_last;
};

struct linnos_ranges {
  spinlock_t lock;
  struct rb_root_cached tree;
};

/* What the state device holds beside the dirty log. */
struct linnos_record {
  enum linnos_leg pinned;
  sector_t sectors;
};

/* state.c has the rules that this follows. */
struct linnos_state {
  struct dm_dev* device;
  u32 names[2];       /* Hashes of the legs' names in the table. */
  unsigned int shift; /* A region has 2 to this power of sectors. */
  region_t regions;

  struct mutex mutex; /* For changes to this group, and for I/O to the device. */
  struct dm_dirty_log* log;
  struct page* page;
  atomic_t pinned;     /* The leg that serves all reads, or NO_LEG. */
  region_t copying;    /* NO_REGION once a failure has spoiled the copy. */
  bool record_changed; /* The device's record is out of date. */
  bool unsaved;        /* Its record or its log is. */

  atomic_t flush_failed; /* The pinned leg failed a flush, and no caller has been told. */

  spinlock_t lock;                            /* For the bitmaps. */
  DECLARE_BITMAP(marked, LINNOS_MAX_REGIONS); /* Known to be dirty on the device. */
  DECLARE_BITMAP(idle, LINNOS_MAX_REGIONS);   /* Not written since linnos_note_idle. */
};

/* The work in the background. It runs one item at a time, and not while the table is suspended. */
struct linnos_copier {
  struct workqueue_struct* queue;
  struct dm_kcopyd_client* client;
  struct delayed_work copy, clean;
  region_t next;
  bool running;
};

struct linnos {
  struct dm_target* ti;
  struct dm_dev* legs[2];
  struct list_head running; /* Its place among the targets that are not suspended. */
  atomic64_t counts[COUNTS];
  atomic_t queue;   /* I/Os in flight on the primary. */
  atomic_t flushes; /* Flushes in flight on the pair. */

  struct linnos_state state;
  struct linnos_ranges ranges;
  struct linnos_copier copier;
  struct workqueue_struct* io_queue; /* For the steps of an I/O that may sleep. */
  struct llist_head unmarked;        /* Writes that wait for the state device. */
  struct work_struct mark;
  mempool_t* pages;

  struct mutex control; /* Messages take turns. They alone change these three. */
  struct linnos_model __rcu* model;
  enum linnos_policy policy;
  u32 threshold; /* For BY_THRESHOLD. */

  spinlock_t lock; /* For the rest, which completions change. */
  linnos_history history;
  struct linnos_probe probe;
  bool tracing;
  DECLARE_KFIFO_PTR(trace, struct linnos_row);
};

struct linnos_read {
  struct linnos_forecast forecast;
  enum linnos_leg leg;
  bool retried;
};

/* A write, a write of zeros, a discard or a flush. */
struct linnos_write {
  struct bio bio; /* What both legs are sent. */
  struct bio_vec pages[LINNOS_WRITE_PAGES];
  struct linnos_range range; /* A flush holds none. */
  struct llist_node unmarked;
  atomic_t pending;
  bool is_flush;
};

/* What the target keeps with each bio. The legs get clones, so a read can start again. */
struct linnos_io {
  struct linnos* target;
  struct bio* original;
  struct bio clones[2];
  struct work_struct work;
  union {
    struct linnos_read read;
    struct linnos_write write;
  };
};

static inline void linnos_count(struct linnos* target, enum linnos_count what) {
  atomic64_inc(&target->counts[what]);
}

static inline enum linnos_leg linnos_other(enum linnos_leg leg) {
  return leg == PRIMARY ? REPLICA : PRIMARY;
}

static inline void linnos_send(struct linnos_io* io, struct bio* bio, enum linnos_leg leg,
                               bio_end_io_t* done) {
  struct bio* clone = &io->clones[leg];
  /* This allocates only for a bio with integrity data or inline encryption, and we get neither. */
  const int error = bio_init_clone(io->target->legs[leg]->bdev, clone, bio, GFP_NOIO);

  clone->bi_opf &= ~(REQ_POLLED | REQ_NOWAIT); /* Nobody would poll for a clone. */
  clone->bi_private = io;
  clone->bi_end_io = done;
  if (leg == PRIMARY) atomic_inc(&io->target->queue);
  if (error) {
    bio_io_error(clone);
  } else {
    submit_bio_noacct(clone);
  }
}

static inline void linnos_finish(struct linnos_io* io, blk_status_t status) {
  io->original->bi_status = status;
  bio_endio(io->original);
}

/* route.c */
s64 linnos_run(const struct linnos_model* model, const s64* features);
enum linnos_leg linnos_route(struct linnos* target, const struct bio* read,
                             struct linnos_forecast* forecast);
void linnos_learn(struct linnos* target, const struct linnos_forecast* forecast, bool failed);
void linnos_await_probe(struct linnos* target);

/* read.c */
void linnos_read(struct linnos_io* io);

/* write.c */
bool linnos_takes_zeros(const struct dm_dev* leg);
void linnos_write(struct linnos_io* io);
void linnos_send_unmarked(struct work_struct* work);

/* ranges.c */
bool linnos_lock_range(struct linnos_ranges* ranges, struct linnos_range* range);
void linnos_unlock_range(struct linnos_ranges* ranges, struct linnos_range* range);
bool linnos_range_in_use(struct linnos_ranges* ranges, sector_t first, sector_t last);

/* record.c */
const char* linnos_read_record(struct linnos_state* state, struct linnos_record* found);
int linnos_write_record(struct linnos_state* state, struct linnos_record wanted);
int linnos_erase_log(struct linnos_state* state);

/* state.c */
const char* linnos_create_state(struct linnos* target);
void linnos_destroy_state(struct linnos_state* state);
const char* linnos_load_state(struct linnos* target);
void linnos_close_state(struct linnos* target);
bool linnos_is_current(struct linnos* target, enum linnos_leg leg, const struct bio* read);
region_t linnos_stale_regions(struct linnos_state* state);
bool linnos_admit(struct linnos_state* state, const struct linnos_write* write);
int linnos_mark(struct linnos* target, struct llist_node* writes);
void linnos_diverge(struct linnos* target, enum linnos_leg good, sector_t first, sector_t last);
region_t linnos_begin_copy(struct linnos_state* state, region_t start);
int linnos_end_copy(struct linnos* target);
void linnos_note_idle(struct linnos* target);
void linnos_clean_idle(struct linnos* target);

/* copy.c */
int linnos_create_copier(struct linnos_copier* copier);
void linnos_destroy_copier(struct linnos_copier* copier);
void linnos_start_copier(struct linnos* target);
void linnos_stop_copier(struct linnos* target);
void linnos_wake_copier(struct linnos* target);

/* control.c */
void linnos_replace_model(struct linnos* target, struct linnos_model* model);
int linnos_message(struct dm_target* ti, unsigned int argc, char** argv, char* result,
                   unsigned int maxlen);
void linnos_status(struct dm_target* ti, status_type_t type, unsigned int flags, char* result,
                   unsigned int maxlen);

#endif /* LINNOS_TARGET_H */
