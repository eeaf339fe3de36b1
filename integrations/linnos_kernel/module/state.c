/* Knows where the legs may differ and which is right, and keeps that on the state device.
 *
 * A region is *dirty* if the legs could differ in it after a crash, and *stale* if they may differ
 * now. These rules make every read right:
 *
 *   1. A region is durably dirty before a write to it is sent to a leg.
 *   2. It becomes clean only if it is not stale, and both legs were flushed after its last write.
 *   3. It becomes stale if it is dirty when the table starts or a flush fails, or if a write to it
 *      fails. It stops being stale when it has been copied and the copy has been flushed.
 *   4. While any region is stale, reads are pinned to one leg. The pin never moves to the other.
 *   5. No write or flush is sent while the state device lacks the pin.
 *
 * A write is acknowledged only if both legs took it. So after a crash with no pin, either leg has
 * every write that was promised to last, and the primary is chosen.
 *
 * There are at most 24,576 regions, of 1 MiB or more. One becomes clean after 5 to 10 s with no
 * write, and when the pair is suspended or removed. A region that cannot be copied stays stale: the
 * copy goes on to the next after 1 s, and comes round again. A read-only table copies nothing, so
 * its pin stays, though the state device is still written.
 */
#include <linux/blkdev.h>
#include <linux/log2.h>

#include "target.h"

#define LEAST_REGION_SHIFT 11U /* 1 MiB, in sectors. */

#define for_each_region(region, state) for (region = 0; region < (state)->regions; ++region)
#define for_each_region_of(region, state, first, last) \
  for (region = (first) >> (state)->shift; region <= (last) >> (state)->shift; ++region)

static bool is_dirty(struct linnos_state* state, region_t region) {
  return !state->log->type->is_clean(state->log, region);
}

/* It reads one bit, so it needs no lock. */
static bool is_stale(struct linnos_state* state, region_t region) {
  return !state->log->type->in_sync(state->log, region, 0);
}

region_t linnos_stale_regions(struct linnos_state* state) {
  return state->regions - state->log->type->get_sync_count(state->log);
}

/* Whether `leg` has the right data for this read. */
bool linnos_is_current(struct linnos* target, enum linnos_leg leg, const struct bio* read) {
  struct linnos_state* state = &target->state;
  region_t region;

  if (atomic_read(&state->pinned) != linnos_other(leg) || !bio_sectors(read)) return true;
  for_each_region_of(region, state, read->bi_iter.bi_sector, bio_end_sector(read) - 1) {
    if (is_stale(state, region)) return false;
  }
  return true;
}

/* Brings the state device up to date. Until that succeeds, every write comes here to try again. */
static int save(struct linnos* target) {
  struct linnos_state* state = &target->state;
  const struct linnos_record record = {atomic_read(&state->pinned), target->ti->len};
  int error = state->record_changed ? linnos_write_record(state, record) : 0;

  lockdep_assert_held(&state->mutex);
  if (!error) {
    state->record_changed = false;
    error = state->log->type->flush(state->log);
  }
  if (error) {
    linnos_count(target, FAILED_SAVES);
    DMERR_LIMIT("cannot write to the state device %s, so writes will fail", state->device->name);
  }
  WRITE_ONCE(state->unsaved, error != 0);
  return error;
}

static void set_pin(struct linnos* target, enum linnos_leg leg) {
  struct linnos_state* state = &target->state;

  WRITE_ONCE(state->unsaved, true);
  atomic_set(&state->pinned, leg);
  state->record_changed = true;
  save(target);
  if (leg == NO_LEG) {
    DMINFO("%s and %s agree", target->legs[PRIMARY]->name, target->legs[REPLICA]->name);
  } else {
    DMWARN("the legs may differ; reading only %s until it is copied", target->legs[leg]->name);
  }
  dm_table_event(target->ti->table);
}

/* True if the write or flush may be sent at once. If not, it needs linnos_mark. */
bool linnos_admit(struct linnos_state* state, const struct linnos_write* write) {
  bool ready = !READ_ONCE(state->unsaved);
  unsigned long flags;
  region_t region;

  if (write->is_flush) return ready;
  spin_lock_irqsave(&state->lock, flags);
  for_each_region_of(region, state, write->range.first, write->range.last) {
    __clear_bit(region, state->idle);
    ready &= test_bit(region, state->marked);
  }
  spin_unlock_irqrestore(&state->lock, flags);
  return ready;
}

/* Makes the regions of all these writes durably dirty, with one write of the log. */
int linnos_mark(struct linnos* target, struct llist_node* writes) {
  struct linnos_state* state = &target->state;
  struct linnos_write* write;
  region_t region;
  int error;

  mutex_lock(&state->mutex);
  llist_for_each_entry(write, writes, unmarked) {
    if (write->is_flush) continue;
    for_each_region_of(region, state, write->range.first, write->range.last) {
      if (!is_dirty(state, region)) state->log->type->mark_region(state->log, region);
    }
  }
  error = save(target);
  spin_lock_irq(&state->lock);
  llist_for_each_entry(write, writes, unmarked) {
    if (error || write->is_flush) continue;
    for_each_region_of(region, state, write->range.first, write->range.last) {
      __set_bit(region, state->marked);
    }
  }
  spin_unlock_irq(&state->lock);
  mutex_unlock(&state->mutex);
  return error;
}

/* After a write of these sectors failed, or a flush of them all. `good` is the leg to prefer. A
 * clean region has had no write since it was flushed, so the failure cannot have touched it. */
void linnos_diverge(struct linnos* target, enum linnos_leg good, sector_t first, sector_t last) {
  struct linnos_state* state = &target->state;
  region_t region;

  mutex_lock(&state->mutex);
  for_each_region_of(region, state, first, last) {
    if (is_dirty(state, region)) state->log->type->set_region_sync(state->log, region, 0);
    if (region == state->copying) state->copying = NO_REGION;
  }
  if (linnos_stale_regions(state) && atomic_read(&state->pinned) == NO_LEG) {
    set_pin(target, good);
    linnos_wake_copier(target);
  }
  mutex_unlock(&state->mutex);
}

/* A flush of our own. A device reports lost writes only once, so if the pinned leg does, the
 * caller's next flush must fail in its place. */
static int flush_legs(struct linnos* target) {
  const int primary = blkdev_issue_flush(target->legs[PRIMARY]->bdev);
  const int replica = blkdev_issue_flush(target->legs[REPLICA]->bdev);

  if (!primary && !replica) return 0;
  linnos_diverge(target, primary && !replica ? REPLICA : PRIMARY, 0, target->ti->len - 1);
  if (atomic_read(&target->state.pinned) == PRIMARY ? primary : replica) {
    atomic_set(&target->state.flush_failed, true);
  }
  return -EIO;
}

/* The next stale region from `start` on, going round, or NO_REGION. */
region_t linnos_begin_copy(struct linnos_state* state, region_t start) {
  region_t region = NO_REGION, k;

  mutex_lock(&state->mutex);
  for (k = start; k < start + state->regions && region == NO_REGION; ++k) {
    const region_t candidate = k < state->regions ? k : k - state->regions;

    if (is_stale(state, candidate)) region = candidate;
  }
  state->copying = region;
  mutex_unlock(&state->mutex);
  return region;
}

/* The region stays stale if a write to it has failed since linnos_begin_copy. */
int linnos_end_copy(struct linnos* target) {
  struct linnos_state* state = &target->state;
  const int error = flush_legs(target);

  if (error) return error;
  mutex_lock(&state->mutex);
  if (state->copying != NO_REGION) {
    state->log->type->set_region_sync(state->log, state->copying, 1);
    if (!linnos_stale_regions(state)) set_pin(target, NO_LEG);
  }
  mutex_unlock(&state->mutex);
  return 0;
}

/* Notes the dirty regions that have no write in flight. Their next write takes the note away. */
void linnos_note_idle(struct linnos* target) {
  struct linnos_state* state = &target->state;
  region_t region;

  for_each_region(region, state) {
    const sector_t first = region << state->shift, next = (region + 1) << state->shift;

    if (!is_dirty(state, region) || is_stale(state, region)) continue;
    spin_lock_irq(&state->lock);
    if (!linnos_range_in_use(&target->ranges, first, next - 1)) __set_bit(region, state->idle);
    spin_unlock_irq(&state->lock);
  }
}

static void clean_if_idle(struct linnos_state* state, region_t region) {
  spin_lock_irq(&state->lock);
  if (__test_and_clear_bit(region, state->idle) && !is_stale(state, region)) {
    __clear_bit(region, state->marked);
    state->log->type->clear_region(state->log, region);
  }
  spin_unlock_irq(&state->lock);
}

/* Cleans the regions that are still idle, so that a crash does not have them copied. */
void linnos_clean_idle(struct linnos* target) {
  struct linnos_state* state = &target->state;
  const bool flushed = !bitmap_empty(state->idle, state->regions) && flush_legs(target) == 0;
  unsigned long region;

  mutex_lock(&state->mutex);
  /* A flush that is still in flight may yet report that the writes to these regions were lost. */
  if (flushed && !atomic_read(&target->flushes)) {
    for_each_set_bit(region, state->idle, state->regions) clean_if_idle(state, region);
  }
  if (flushed || state->unsaved) save(target);
  mutex_unlock(&state->mutex);
}

/* With no I/O in flight. Afterwards only the stale regions are dirty. */
void linnos_close_state(struct linnos* target) {
  linnos_note_idle(target);
  linnos_clean_idle(target);
  /* The log does not flush bits that became clean. If they are lost, that only costs a copy. */
  blkdev_issue_flush(target->state.device->bdev);
}

/* For each resume, since another table may have used the devices in the meantime. */
const char* linnos_load_state(struct linnos* target) {
  struct linnos_state* state = &target->state;
  struct linnos_record record;
  const char* fault = linnos_read_record(state, &record);

  if (fault) return fault;
  if (record.sectors != target->ti->len) {
    /* The pair is new, or has another length and so other regions. All of it will be copied. */
    record.sectors = target->ti->len;
    if (linnos_erase_log(state) || linnos_write_record(state, record)) {
      return "cannot write to the state device";
    }
  }
  mutex_lock(&state->mutex);
  bitmap_zero(state->marked, state->regions);
  bitmap_zero(state->idle, state->regions);
  /* This makes the dirty regions stale, and all of them if it cannot read the log. It then writes
   * the log back. Marking a region makes save() repeat that write if it failed. */
  if (state->log->type->resume(state->log)) state->log->type->mark_region(state->log, 0);
  if (linnos_stale_regions(state)) {
    set_pin(target, record.pinned == NO_LEG ? PRIMARY : record.pinned);
  } else {
    atomic_set(&state->pinned, NO_LEG);
    state->record_changed = record.pinned != NO_LEG;
    save(target);
  }
  mutex_unlock(&state->mutex);
  return NULL;
}

/* Null, or else what is wrong. This writes nothing, as the table before may still be running. */
const char* linnos_create_state(struct linnos* target) {
  struct linnos_state* state = &target->state;
  const sector_t sectors = target->ti->len;
  const unsigned int needed = order_base_2(DIV_ROUND_UP_ULL(sectors, LINNOS_MAX_REGIONS));
  char region_sectors[24];
  char* words[] = {state->device->name, region_sectors};
  struct linnos_record record;
  const char* fault;

  mutex_init(&state->mutex);
  spin_lock_init(&state->lock);
  atomic_set(&state->pinned, PRIMARY);
  state->shift = min_t(unsigned int, max(needed, LEAST_REGION_SHIFT), ilog2(sectors));
  state->regions = ((sectors - 1) >> state->shift) + 1;
  state->page = alloc_page(GFP_KERNEL);
  if (!state->page) return "out of memory";
  fault = linnos_read_record(state, &record);
  if (fault) return fault;
  snprintf(region_sectors, sizeof(region_sectors), "%llu", 1ULL << state->shift);
  state->log = dm_dirty_log_create("disk", target->ti, NULL, ARRAY_SIZE(words), words);
  return state->log ? NULL : "cannot make the dirty log";
}

void linnos_destroy_state(struct linnos_state* state) {
  if (state->log) dm_dirty_log_destroy(state->log);
  if (state->page) __free_page(state->page);
}
