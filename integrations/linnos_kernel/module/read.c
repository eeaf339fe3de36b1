/* Serves reads. Nothing here depends on a prediction being right. */
#include "target.h"

static void read_done(struct bio* clone) {
  struct linnos_io* io = clone->bi_private;
  struct linnos_read* read = &io->read;
  const blk_status_t status = clone->bi_status;

  bio_uninit(clone);
  /* A retry's time includes that of the first attempt. */
  if (read->leg == PRIMARY) linnos_learn(io->target, &read->forecast, status || read->retried);
  if (status && !read->retried &&
      linnos_is_current(io->target, linnos_other(read->leg), io->original)) {
    queue_work(io->target->io_queue, &io->work); /* This may be an interrupt. */
  } else {
    linnos_finish(io, status);
  }
}

static void retry(struct work_struct* work) {
  struct linnos_io* io = container_of(work, struct linnos_io, work);

  linnos_count(io->target, RETRIED);
  io->read.retried = true;
  io->read.leg = linnos_other(io->read.leg);
  linnos_send(io, io->original, io->read.leg, read_done);
}

void linnos_read(struct linnos_io* io) {
  INIT_WORK(&io->work, retry);
  io->read.retried = false;
  io->read.leg = linnos_route(io->target, io->original, &io->read.forecast);
  linnos_send(io, io->original, io->read.leg, read_done);
}
