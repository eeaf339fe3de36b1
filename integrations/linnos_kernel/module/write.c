/* Gives both legs the same writes, in the same order.
 *
 * A write waits for its sectors (ranges.c) and for its regions to be dirty (state.c), and then goes
 * to both legs. It succeeds only if it does on both. A flush takes the same path, but holds no
 * sectors.
 *
 * Its data is copied first, 128 KiB at a time, so both legs get the same even if the buffer
 * changes. A discard becomes a write of zeros that lets the device free the space, since discarded
 * sectors could read differently on each leg. It is offered only if both legs can discard and write
 * zeros. If a leg refuses a write of zeros, that is a failed write; if it stops offering them, so
 * does the pair, and the kernel writes plain zeros.
 */
#include <linux/blkdev.h>

#include "target.h"

bool linnos_takes_zeros(const struct dm_dev* leg) {
  return bdev_write_zeroes_sectors(leg->bdev) != 0;
}

/* The caller's buffer may change while the legs read it, so they are given a copy. Only the first
 * page is waited for. Device mapper sends what does not fit as another write. */
static void copy_data(struct linnos_io* io) {
  struct bio* bio = &io->write.bio;
  struct page* page = mempool_alloc(io->target->pages, GFP_NOIO);
  unsigned int left = io->original->bi_iter.bi_size;

  while (page) {
    const unsigned int bytes = min_t(unsigned int, left, PAGE_SIZE);

    __bio_add_page(bio, page, bytes, 0);
    left -= bytes;
    page = left && bio->bi_vcnt < LINNOS_WRITE_PAGES ? alloc_page(GFP_NOWAIT | __GFP_NOWARN) : NULL;
  }
  if (left) dm_accept_partial_bio(io->original, bio_sectors(bio));
  bio_copy_data(bio, io->original);
}

/* A device may return anything for discarded sectors, so a discard becomes a write of zeros. With
 * no REQ_NOUNMAP, that too lets the device free them. */
static void prepare(struct linnos_io* io) {
  struct bio *original = io->original, *bio = &io->write.bio;
  const bool discard = bio_op(original) == REQ_OP_DISCARD;

  bio_init(bio, NULL, io->write.pages, LINNOS_WRITE_PAGES,
           discard ? REQ_OP_WRITE_ZEROES : original->bi_opf);
  bio->bi_bdev = original->bi_bdev;
  bio->bi_ioprio = original->bi_ioprio;
  bio->bi_iter.bi_sector = original->bi_iter.bi_sector;
  bio_clone_blkg_association(bio, original);
  if (bio_has_data(original)) {
    copy_data(io);
  } else {
    bio->bi_iter.bi_size = original->bi_iter.bi_size;
  }
}

/* A device may learn only from a refusal that it cannot write zeros. Device mapper then stops
 * offering the operation, if the error is BLK_STS_TARGET and the bio names that device
 * (clone_endio in dm.c), and only then does blkdev_issue_zeroout fall back on plain writes. */
static blk_status_t refusal_of_zeros(struct linnos_io* io) {
  const enum req_op operation = bio_op(io->original);
  int leg;

  if (operation != REQ_OP_WRITE_ZEROES && operation != REQ_OP_DISCARD) return BLK_STS_OK;
  for (leg = PRIMARY; leg <= REPLICA; ++leg) {
    if (linnos_takes_zeros(io->target->legs[leg])) continue;
    if (operation == REQ_OP_DISCARD) return BLK_STS_NOTSUPP;
    bio_set_dev(io->original, io->target->legs[leg]->bdev);
    return BLK_STS_TARGET;
  }
  return BLK_STS_OK;
}

static void end(struct linnos_io* io, blk_status_t status) {
  struct linnos* target = io->target;
  struct linnos_write* write = &io->write;
  unsigned int k;

  if (write->is_flush) {
    if (atomic_xchg(&target->state.flush_failed, false)) status = BLK_STS_IOERR;
    atomic_dec(&target->flushes);
  } else {
    linnos_unlock_range(&target->ranges, &write->range);
  }
  if (status) linnos_count(target, FAILED_WRITES);
  for (k = 0; k < write->bio.bi_vcnt; ++k) mempool_free(write->pages[k].bv_page, target->pages);
  bio_uninit(&write->bio);
  linnos_finish(io, status);
}

/* The caller hears of the failure only once reads are pinned. If both legs failed, each may still
 * have written a different part. */
static void failed(struct work_struct* work) {
  struct linnos_io* io = container_of(work, struct linnos_io, work);
  const blk_status_t primary = io->clones[PRIMARY].bi_status;
  const blk_status_t replica = io->clones[REPLICA].bi_status;

  linnos_diverge(io->target, replica ? PRIMARY : REPLICA, io->write.range.first,
                 io->write.range.last);
  end(io, refusal_of_zeros(io) ?: primary ?: replica);
}

static void leg_done(struct bio* clone) {
  struct linnos_io* io = clone->bi_private;

  bio_uninit(clone);
  if (clone == &io->clones[PRIMARY]) atomic_dec(&io->target->queue);
  if (!atomic_dec_and_test(&io->write.pending)) return;
  if (io->clones[PRIMARY].bi_status || io->clones[REPLICA].bi_status) {
    INIT_WORK(&io->work, failed);
    queue_work(io->target->io_queue, &io->work); /* This may be an interrupt. */
  } else {
    end(io, BLK_STS_OK);
  }
}

static void send_to_both(struct linnos_io* io) {
  atomic_set(&io->write.pending, 2);
  linnos_send(io, &io->write.bio, PRIMARY, leg_done);
  linnos_send(io, &io->write.bio, REPLICA, leg_done);
}

/* If the state device fails, so do these writes, and neither leg is touched. */
void linnos_send_unmarked(struct work_struct* work) {
  struct linnos* target = container_of(work, struct linnos, mark);
  struct llist_node* writes = llist_reverse_order(llist_del_all(&target->unmarked));
  struct linnos_io *io, *next;
  int error;

  if (!writes) return;
  error = linnos_mark(target, writes);
  llist_for_each_entry_safe(io, next, writes, write.unmarked) {
    if (error) {
      end(io, BLK_STS_IOERR);
    } else {
      send_to_both(io);
    }
  }
}

static void start(struct linnos_io* io) {
  struct linnos* target = io->target;

  if (linnos_admit(&target->state, &io->write)) {
    send_to_both(io);
  } else {
    llist_add(&io->write.unmarked, &target->unmarked);
    queue_work(target->io_queue, &target->mark);
  }
}

static void start_late(struct work_struct* work) {
  start(container_of(work, struct linnos_io, work));
}

static void granted(struct linnos_range* range) {
  struct linnos_io* io = container_of(range, struct linnos_io, write.range);

  INIT_WORK(&io->work, start_late);
  queue_work(io->target->io_queue, &io->work);
}

void linnos_write(struct linnos_io* io) {
  struct linnos* target = io->target;
  struct linnos_write* write = &io->write;
  const blk_status_t refusal = refusal_of_zeros(io);

  if (refusal) {
    linnos_finish(io, refusal);
    return;
  }
  prepare(io);
  write->is_flush = !bio_sectors(&write->bio);
  if (write->is_flush) {
    write->range = (struct linnos_range){.first = 0, .last = target->ti->len - 1};
    atomic_inc(&target->flushes);
    start(io);
    return;
  }
  write->range = (struct linnos_range){.first = write->bio.bi_iter.bi_sector,
                                       .last = bio_end_sector(&write->bio) - 1,
                                       .granted = granted};
  if (linnos_lock_range(&target->ranges, &write->range)) start(io);
}
