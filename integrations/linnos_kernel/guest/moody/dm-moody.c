/* A disk with faults on demand, for tests and benchmarks in the guest:
 *
 *   START LENGTH moody DEVICE
 *   message spells PERIOD_MS LENGTH_MS DELAY_MS    reads are slow at the end of each period
 *   message fail KIND EVERY      every so-manyth of that kind fails; 0 for none
 *   message hold COUNT           the next so many writes wait
 *   message release              they go on
 *   message recount              the counts in the status start from 0
 *
 * When it fails a write of zeros it also stops offering them, as a SCSI disk does.
 */
#include <linux/bio.h>
#include <linux/blkdev.h>
#include <linux/device-mapper.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/workqueue.h>

enum kind { READ_KIND, WRITE_KIND, FLUSH_KIND, ZEROS_KIND, KINDS };

static const char* const kind_names[KINDS] = {"reads", "writes", "flushes", "zeros"};

struct moody {
  struct dm_dev* device;
  atomic_t counts[KINDS];
  u32 fail[KINDS], spell[3];
  unsigned long since;
  spinlock_t lock; /* For the next two. */
  u32 to_hold;
  struct bio_list held;
};

struct delayed {
  struct delayed_work work;
  struct bio* bio;
};

static void submit_late(struct work_struct* work) {
  submit_bio_noacct(container_of(work, struct delayed, work.work)->bio);
}

static enum kind kind_of(const struct bio* bio) {
  if (bio_op(bio) == REQ_OP_READ) return READ_KIND;
  if (bio_op(bio) == REQ_OP_WRITE_ZEROES) return ZEROS_KIND;
  return bio->bi_opf & REQ_PREFLUSH ? FLUSH_KIND : WRITE_KIND;
}

static bool hold(struct moody* disk, struct bio* bio) {
  bool held;

  spin_lock(&disk->lock);
  held = disk->to_hold > 0;
  if (held) {
    disk->to_hold--;
    bio_list_add(&disk->held, bio);
  }
  spin_unlock(&disk->lock);
  return held;
}

static void release(struct moody* disk) {
  struct bio_list held;
  struct bio* bio;

  spin_lock(&disk->lock);
  held = disk->held;
  bio_list_init(&disk->held);
  disk->to_hold = 0;
  spin_unlock(&disk->lock);
  while ((bio = bio_list_pop(&held))) submit_bio_noacct(bio);
}

static int refuse_zeros(struct dm_target* ti, struct bio* bio) {
  dm_disk(dm_table_get_md(ti->table))->queue->limits.max_write_zeroes_sectors = 0;
  bio->bi_status = BLK_STS_TARGET;
  bio_endio(bio);
  return DM_MAPIO_SUBMITTED;
}

static int map(struct dm_target* ti, struct bio* bio) {
  struct moody* disk = ti->private;
  struct delayed* later = dm_per_bio_data(bio, sizeof(*later));
  const enum kind kind = kind_of(bio);
  const u32 turn = atomic_inc_return(&disk->counts[kind]);
  const u32 fail = READ_ONCE(disk->fail[kind]);
  const u32 period = READ_ONCE(disk->spell[0]);

  if (fail && turn % fail == 0) return kind == ZEROS_KIND ? refuse_zeros(ti, bio) : DM_MAPIO_KILL;
  bio_set_dev(bio, disk->device->bdev);
  if (kind == WRITE_KIND && hold(disk, bio)) return DM_MAPIO_SUBMITTED;
  if (kind != READ_KIND || !period ||
      jiffies_to_msecs(jiffies - disk->since) % period < period - disk->spell[1]) {
    return DM_MAPIO_REMAPPED;
  }
  later->bio = bio;
  INIT_DELAYED_WORK(&later->work, submit_late);
  schedule_delayed_work(&later->work, msecs_to_jiffies(disk->spell[2]));
  return DM_MAPIO_SUBMITTED;
}

static int message(struct dm_target* ti, unsigned int argc, char** argv, char* result,
                   unsigned int maxlen) {
  struct moody* disk = ti->private;
  int k;

  if (argc == 4 && strcmp(argv[0], "spells") == 0) {
    disk->since = jiffies;
    for (k = 0; k < 3; ++k) {
      if (kstrtou32(argv[k + 1], 10, &disk->spell[k])) return -EINVAL;
    }
  } else if (argc == 3 && strcmp(argv[0], "fail") == 0) {
    k = match_string(kind_names, KINDS, argv[1]);
    return k < 0 ? k : kstrtou32(argv[2], 10, &disk->fail[k]);
  } else if (argc == 2 && strcmp(argv[0], "hold") == 0) {
    return kstrtou32(argv[1], 10, &disk->to_hold);
  } else if (strcmp(argv[0], "release") == 0) {
    release(disk);
  } else if (strcmp(argv[0], "recount") == 0) {
    for (k = 0; k < KINDS; ++k) atomic_set(&disk->counts[k], 0);
  } else {
    return -EINVAL;
  }
  return 0;
}

static void status(struct dm_target* ti, status_type_t type, unsigned int flags, char* result,
                   unsigned int maxlen) {
  struct moody* disk = ti->private;
  unsigned int k, sz = 0;

  for (k = 0; k < KINDS; ++k) DMEMIT("%s=%d ", kind_names[k], atomic_read(&disk->counts[k]));
  spin_lock(&disk->lock);
  DMEMIT("held=%u", bio_list_size(&disk->held));
  spin_unlock(&disk->lock);
}

static int create(struct dm_target* ti, unsigned int argc, char** argv) {
  struct moody* disk = kzalloc(sizeof(*disk), GFP_KERNEL);

  if (!disk || argc != 1 ||
      dm_get_device(ti, argv[0], dm_table_get_mode(ti->table), &disk->device)) {
    kfree(disk);
    return -EINVAL;
  }
  spin_lock_init(&disk->lock);
  ti->private = disk;
  ti->per_io_data_size = sizeof(struct delayed);
  ti->num_flush_bios = ti->num_discard_bios = ti->num_write_zeroes_bios = 1;
  ti->flush_supported = true;
  return 0;
}

static void destroy(struct dm_target* ti) {
  struct moody* disk = ti->private;

  dm_put_device(ti, disk->device);
  kfree(disk);
}

static int each_device(struct dm_target* ti, iterate_devices_callout_fn visit, void* data) {
  return visit(ti, ((struct moody*)ti->private)->device, 0, ti->len, data);
}

static struct target_type moody_type = {
    .name = "moody",
    .version = {1, 0, 0},
    .module = THIS_MODULE,
    .ctr = create,
    .dtr = destroy,
    .map = map,
    .status = status,
    .message = message,
    .iterate_devices = each_device,
};

static int __init moody_init(void) { return dm_register_target(&moody_type); }
static void __exit moody_exit(void) { dm_unregister_target(&moody_type); }

module_init(moody_init);
module_exit(moody_exit);
MODULE_DESCRIPTION("A disk with faults on demand, for tests");
MODULE_LICENSE("Dual MIT/GPL");
