/* The work in the background: it copies stale regions from the pinned leg with dm-kcopyd, and has
 * the regions that are no longer written cleaned. */
#include <linux/blkdev.h>
#include <linux/completion.h>
#include <linux/dm-kcopyd.h>

#include "target.h"

#define PIECE_SECTORS 2048 /* 1 MiB. A write waits for the copy of no more than this. */
#define PAUSE_AFTER_FAILURE HZ
#define CLEANING_PERIOD (5 * HZ)

struct piece {
  struct linnos_range range;
  struct completion granted, copied;
  bool failed;
};

static void piece_granted(struct linnos_range* range) {
  complete(&container_of(range, struct piece, range)->granted);
}

static void piece_copied(int read_error, unsigned long write_error, void* context) {
  struct piece* piece = context;

  piece->failed = read_error || write_error;
  complete(&piece->copied);
}

static int copy_piece(struct linnos* target, sector_t first, sector_t count) {
  const enum linnos_leg source = atomic_read(&target->state.pinned);
  struct dm_io_region from = {target->legs[source]->bdev, first, count};
  struct dm_io_region to = {target->legs[linnos_other(source)]->bdev, first, count};
  struct piece piece = {
      .range = {.first = first, .last = first + count - 1, .granted = piece_granted}};

  init_completion(&piece.granted);
  init_completion(&piece.copied);
  if (!linnos_lock_range(&target->ranges, &piece.range)) wait_for_completion(&piece.granted);
  dm_kcopyd_copy(target->copier.client, &from, 1, &to, 0, piece_copied, &piece);
  wait_for_completion(&piece.copied);
  linnos_unlock_range(&target->ranges, &piece.range);
  return piece.failed ? -EIO : 0;
}

/* Later writes go to both legs, so a piece that has been copied stays the same on both. */
static int copy_region(struct linnos* target, region_t region) {
  const sector_t end = min_t(sector_t, (region + 1) << target->state.shift, target->ti->len);
  sector_t at;

  for (at = region << target->state.shift; at < end; at += PIECE_SECTORS) {
    if (!READ_ONCE(target->copier.running)) return 0;
    if (copy_piece(target, at, min_t(sector_t, PIECE_SECTORS, end - at))) return -EIO;
  }
  return linnos_end_copy(target);
}

/* After a failure it goes on to the next region, so one bad sector does not hold up the others. */
static void copy_next(struct work_struct* work) {
  struct linnos* target = container_of(work, struct linnos, copier.copy.work);
  struct linnos_copier* copier = &target->copier;
  region_t region;
  int error;

  if (!READ_ONCE(copier->running) || get_disk_ro(dm_disk(dm_table_get_md(target->ti->table))))
    return;
  region = linnos_begin_copy(&target->state, copier->next);
  if (region == NO_REGION) return;
  copier->next = region + 1;
  error = copy_region(target, region);
  if (error) linnos_count(target, FAILED_COPIES);
  queue_delayed_work(copier->queue, &copier->copy, error ? PAUSE_AFTER_FAILURE : 0);
}

static void clean(struct work_struct* work) {
  struct linnos* target = container_of(work, struct linnos, copier.clean.work);

  linnos_clean_idle(target);
  linnos_note_idle(target);
  queue_delayed_work(target->copier.queue, &target->copier.clean, CLEANING_PERIOD);
}

void linnos_wake_copier(struct linnos* target) {
  struct linnos_copier* copier = &target->copier;

  if (READ_ONCE(copier->running)) queue_delayed_work(copier->queue, &copier->copy, 0);
}

void linnos_start_copier(struct linnos* target) {
  WRITE_ONCE(target->copier.running, true);
  linnos_wake_copier(target);
  queue_delayed_work(target->copier.queue, &target->copier.clean, CLEANING_PERIOD);
}

/* Cleaning can wake the copy, so it is stopped first. */
void linnos_stop_copier(struct linnos* target) {
  WRITE_ONCE(target->copier.running, false);
  cancel_delayed_work_sync(&target->copier.clean);
  cancel_delayed_work_sync(&target->copier.copy);
}

int linnos_create_copier(struct linnos_copier* copier) {
  struct dm_kcopyd_client* client = dm_kcopyd_client_create(NULL);

  if (IS_ERR(client)) return PTR_ERR(client);
  copier->client = client;
  INIT_DELAYED_WORK(&copier->copy, copy_next);
  INIT_DELAYED_WORK(&copier->clean, clean);
  copier->queue = alloc_ordered_workqueue("linnos_copy", WQ_MEM_RECLAIM);
  return copier->queue ? 0 : -ENOMEM;
}

void linnos_destroy_copier(struct linnos_copier* copier) {
  if (copier->queue) destroy_workqueue(copier->queue);
  if (copier->client) dm_kcopyd_client_destroy(copier->client);
}
