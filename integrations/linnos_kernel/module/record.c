/* The layout of the state device. It has two blocks of 4 KiB:
 *
 *   0  the kernel's dirty log, with a bit for each region in which the legs may differ
 *   1  the record below, which says which leg is right where they do
 *
 * The record lies within one sector, so a crash leaves the old one or the new one. */
#include <linux/blkdev.h>
#include <linux/sizes.h>
#include <linux/string.h>

#include "target.h"

#define BLOCK_BYTES SZ_4K
#define LOG_BLOCK 0
#define RECORD_BLOCK 1
/* Some formats start with zeros, and have their own header further in. */
#define BLANK_BYTES SZ_1M
#define MAGIC "dm-linnos state"
#define FORMAT 1

struct record {
  char magic[sizeof(MAGIC)];
  __le32 format;
  __le32 pinned;
  __le64 sectors;
  __le32 names[2];
} __packed;

static int transfer(struct linnos_state* state, unsigned int block, blk_opf_t operation) {
  struct bio_vec vector;
  struct bio bio;
  int error;

  bio_init(&bio, state->device->bdev, &vector, 1, operation | REQ_SYNC | REQ_META);
  __bio_add_page(&bio, state->page, BLOCK_BYTES, 0);
  bio.bi_iter.bi_sector = block * (BLOCK_BYTES >> SECTOR_SHIFT);
  error = submit_bio_wait(&bio);
  bio_uninit(&bio);
  return error;
}

static int write_durably(struct linnos_state* state, unsigned int block) {
  const int error = transfer(state, block, REQ_OP_WRITE);

  return error ? error : blkdev_issue_flush(state->device->bdev);
}

static const char* confirm_blank(struct linnos_state* state) {
  const loff_t bytes = min_t(loff_t, bdev_nr_bytes(state->device->bdev), BLANK_BYTES);
  unsigned int block;

  for (block = 0; block < bytes / BLOCK_BYTES; ++block) {
    if (transfer(state, block, REQ_OP_READ)) return "cannot read the state device";
    if (memchr_inv(page_address(state->page), 0, BLOCK_BYTES)) {
      return "the state device holds other data; give one whose first MiB is all zeros";
    }
  }
  return NULL;
}

/* Null, or else why the device cannot be used. A blank one has a record of 0 sectors, pinned to the
 * primary. This writes nothing. */
const char* linnos_read_record(struct linnos_state* state, struct linnos_record* found) {
  const struct record* record = page_address(state->page);
  struct block_device* device = state->device->bdev;

  if (bdev_nr_bytes(device) < 2 * BLOCK_BYTES || bdev_logical_block_size(device) > BLOCK_BYTES ||
      bdev_read_only(device)) {
    return "the state device must be writable and hold 8 KiB, in blocks of at most 4 KiB";
  }
  if (transfer(state, RECORD_BLOCK, REQ_OP_READ)) return "cannot read the state device";
  if (memcmp(record->magic, MAGIC, sizeof(MAGIC)) != 0) {
    *found = (struct linnos_record){.pinned = PRIMARY};
    return confirm_blank(state);
  }
  if (le32_to_cpu(record->format) != FORMAT || le32_to_cpu(record->pinned) > NO_LEG) {
    return "the state device is damaged, or was written by a later release";
  }
  found->pinned = le32_to_cpu(record->pinned);
  found->sectors = le64_to_cpu(record->sectors);
  if (found->pinned != NO_LEG && le32_to_cpu(record->names[PRIMARY]) == state->names[REPLICA] &&
      le32_to_cpu(record->names[REPLICA]) == state->names[PRIMARY]) {
    return "the legs have changed places while one is stale; give them in their earlier order";
  }
  return NULL;
}

int linnos_write_record(struct linnos_state* state, struct linnos_record wanted) {
  struct record* record = memset(page_address(state->page), 0, BLOCK_BYTES);

  *record = (struct record){
      .magic = MAGIC,
      .format = cpu_to_le32(FORMAT),
      .pinned = cpu_to_le32(wanted.pinned),
      .sectors = cpu_to_le64(wanted.sectors),
      .names = {cpu_to_le32(state->names[PRIMARY]), cpu_to_le32(state->names[REPLICA])},
  };
  return write_durably(state, RECORD_BLOCK);
}

/* The kernel takes a log with no header to be dirty in every region. */
int linnos_erase_log(struct linnos_state* state) {
  memset(page_address(state->page), 0, BLOCK_BYTES);
  return write_durably(state, LOG_BLOCK);
}
