/* A device-mapper target over two replicas, after LinnOS (Hao et al., OSDI 2020):
 *
 *   START LENGTH linnos PRIMARY REPLICA STATE
 */
#include <linux/blkdev.h>
#include <linux/jhash.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/slab.h>

#include "target.h"

#define RESERVED_PAGES 16

static LIST_HEAD(running_targets);
static DEFINE_MUTEX(running_mutex);

/* Two pairs with one state device would each clean regions that the other needs to be dirty. */
static bool claim_state_device(struct linnos* target) {
  struct linnos* other;
  bool available = true;

  mutex_lock(&running_mutex);
  list_for_each_entry(other, &running_targets, running) {
    if (other != target && other->state.device->bdev == target->state.device->bdev) {
      available = false;
    }
  }
  if (available) list_move(&target->running, &running_targets);
  mutex_unlock(&running_mutex);
  return available;
}

static void release_state_device(struct linnos* target) {
  mutex_lock(&running_mutex);
  list_del_init(&target->running);
  mutex_unlock(&running_mutex);
}

static void destroy(struct dm_target* ti) {
  struct linnos* target = ti->private;
  int leg;

  release_state_device(target);
  linnos_await_probe(target);
  if (target->io_queue) destroy_workqueue(target->io_queue);
  linnos_destroy_copier(&target->copier);
  linnos_destroy_state(&target->state);
  if (target->state.device) dm_put_device(ti, target->state.device);
  for (leg = PRIMARY; leg <= REPLICA; ++leg) {
    if (target->legs[leg]) dm_put_device(ti, target->legs[leg]);
  }
  linnos_replace_model(target, NULL);
  mempool_destroy(target->pages);
  if (target->probe.page) __free_page(target->probe.page);
  kvfree(target->trace.kfifo.data);
  kfree(target);
}

static int refuse(struct dm_target* ti, const char* why, int error) {
  ti->error = (char*)why; /* Device mapper only prints it. */
  return error;
}

/* A disk overlaps itself and each of its partitions. */
static bool overlap(struct block_device* a, struct block_device* b) {
  return a->bd_disk == b->bd_disk && a->bd_start_sect < b->bd_start_sect + bdev_nr_sectors(b) &&
         b->bd_start_sect < a->bd_start_sect + bdev_nr_sectors(a);
}

static int open_devices(struct dm_target* ti, char** paths) {
  static const char* const faults[] = {"cannot open the primary", "cannot open the replica",
                                       "cannot open the state device"};
  struct linnos* target = ti->private;
  struct dm_dev** devices[] = {&target->legs[PRIMARY], &target->legs[REPLICA],
                               &target->state.device};
  unsigned int k, earlier;

  for (k = 0; k < ARRAY_SIZE(devices); ++k) {
    const int error = dm_get_device(ti, paths[k], dm_table_get_mode(ti->table), devices[k]);

    if (error) return refuse(ti, faults[k], error);
    for (earlier = 0; earlier < k; ++earlier) {
      if (overlap((*devices[earlier])->bdev, (*devices[k])->bdev)) {
        return refuse(ti, "the table names the same device twice, or a part of it", -EINVAL);
      }
    }
  }
  for (k = PRIMARY; k <= REPLICA; ++k) {
    if (bdev_logical_block_size(target->legs[k]->bdev) > PAGE_SIZE) {
      return refuse(ti, "a leg's blocks are larger than a page", -EINVAL);
    }
    target->state.names[k] = jhash(paths[k], strlen(paths[k]), 0);
  }
  return 0;
}

static int set_up(struct dm_target* ti, char** paths) {
  struct linnos* target = ti->private;
  const char* fault;
  int error;

  target->ti = ti;
  mutex_init(&target->control);
  spin_lock_init(&target->lock);
  spin_lock_init(&target->ranges.lock);
  init_waitqueue_head(&target->probe.idle);
  INIT_LIST_HEAD(&target->running);
  INIT_WORK(&target->mark, linnos_send_unmarked);
  target->io_queue = alloc_workqueue("linnos", WQ_MEM_RECLAIM | WQ_UNBOUND, 0);
  target->pages = mempool_create_page_pool(RESERVED_PAGES, 0);
  target->probe.page = alloc_page(GFP_KERNEL);
  if (!target->io_queue || !target->pages || !target->probe.page ||
      linnos_create_copier(&target->copier)) {
    return refuse(ti, "out of memory", -ENOMEM);
  }
  error = open_devices(ti, paths);
  if (error) return error;
  fault = linnos_create_state(target);
  if (fault) return refuse(ti, fault, -EINVAL);
  ti->per_io_data_size = sizeof(struct linnos_io);
  /* One of each comes to map(), and write.c sends it to both legs. */
  ti->num_flush_bios = ti->num_write_zeroes_bios = 1;
  ti->num_discard_bios =
      linnos_takes_zeros(target->legs[PRIMARY]) && linnos_takes_zeros(target->legs[REPLICA]);
  return 0;
}

static int create(struct dm_target* ti, unsigned int argc, char** argv) {
  int error;

  if (argc != 3) {
    return refuse(ti,
                  "give three devices: PRIMARY REPLICA STATE. STATE remembers which leg is "
                  "current; for a new one, add a spare device of 8 KiB or more that is all zeros",
                  -EINVAL);
  }
  ti->private = kzalloc(sizeof(struct linnos), GFP_KERNEL);
  if (!ti->private) return refuse(ti, "out of memory", -ENOMEM);
  error = set_up(ti, argv);
  if (error) destroy(ti);
  return error;
}

static int map(struct dm_target* ti, struct bio* bio) {
  struct linnos_io* io = dm_per_bio_data(bio, sizeof(*io));

  io->target = ti->private;
  io->original = bio;
  /* An empty flush has no place. */
  if (bio_sectors(bio)) bio->bi_iter.bi_sector = dm_target_offset(ti, bio->bi_iter.bi_sector);
  if (bio_op(bio) == REQ_OP_READ) {
    linnos_read(io);
  } else {
    linnos_write(io);
  }
  return DM_MAPIO_SUBMITTED;
}

static int before_resume(struct dm_target* ti) {
  struct linnos* target = ti->private;
  const char* fault = claim_state_device(target) ? linnos_load_state(target)
                                                 : "another pair is using the state device";

  if (!fault) return 0;
  release_state_device(target);
  DMERR("%s", fault);
  return -EINVAL;
}

static void resume(struct dm_target* ti) { linnos_start_copier(ti->private); }

/* Device mapper has waited for every I/O but the probe and the copy. It also calls this when the
 * device is removed. */
static void suspended(struct dm_target* ti) {
  struct linnos* target = ti->private;

  linnos_await_probe(target);
  linnos_stop_copier(target);
  linnos_close_state(target);
  release_state_device(target);
}

static int each_leg(struct dm_target* ti, iterate_devices_callout_fn visit, void* data) {
  struct linnos* target = ti->private;
  const int result = visit(ti, target->legs[PRIMARY], 0, ti->len, data);

  return result ? result : visit(ti, target->legs[REPLICA], 0, ti->len, data);
}

static struct target_type linnos_type = {
    .name = "linnos",
    .version = {2, 0, 0},
    .module = THIS_MODULE,
    .ctr = create,
    .dtr = destroy,
    .map = map,
    .preresume = before_resume,
    .resume = resume,
    .postsuspend = suspended,
    .status = linnos_status,
    .message = linnos_message,
    .iterate_devices = each_leg,
};

static int __init linnos_init(void) { return dm_register_target(&linnos_type); }
static void __exit linnos_exit(void) { dm_unregister_target(&linnos_type); }

module_init(linnos_init);
module_exit(linnos_exit);
MODULE_DESCRIPTION("Device-mapper target that sends reads predicted to be slow to a replica");
MODULE_LICENSE("Dual MIT/GPL");
