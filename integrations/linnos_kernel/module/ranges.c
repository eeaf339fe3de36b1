/* Makes writes and copies of the same sectors take turns, in the order in which they came.
 *
 * Two writes in flight together could land in a different order on each leg, and a copy could put
 * what it read before a write on top of that write. */
#include <linux/interval_tree_generic.h>

#include "target.h"

#define FIRST(range) ((range)->first)
#define LAST(range) ((range)->last)
INTERVAL_TREE_DEFINE(struct linnos_range, node, sector_t, subtree_last, FIRST, LAST, static, tree)

#define for_each_overlap(each, ranges, range)                                        \
  for (each = tree_iter_first(&(ranges)->tree, (range)->first, (range)->last); each; \
       each = tree_iter_next(each, (range)->first, (range)->last))

/* True if the caller holds the range now. Otherwise `range->granted` is called when it does,
 * perhaps from an interrupt. */
bool linnos_lock_range(struct linnos_ranges* ranges, struct linnos_range* range) {
  struct linnos_range* earlier;
  unsigned long flags;
  bool held;

  range->ahead = 0;
  spin_lock_irqsave(&ranges->lock, flags);
  for_each_overlap(earlier, ranges, range) range->ahead++;
  tree_insert(range, &ranges->tree);
  held = range->ahead == 0;
  spin_unlock_irqrestore(&ranges->lock, flags);
  return held;
}

/* Whatever overlaps a range that is held came later, and so has counted it. */
void linnos_unlock_range(struct linnos_ranges* ranges, struct linnos_range* range) {
  struct linnos_range* later;
  unsigned long flags;

  spin_lock_irqsave(&ranges->lock, flags);
  tree_remove(range, &ranges->tree);
  for_each_overlap(later, ranges, range) {
    if (--later->ahead == 0) later->granted(later);
  }
  spin_unlock_irqrestore(&ranges->lock, flags);
}

/* Whether any of these sectors is held or waited for. */
bool linnos_range_in_use(struct linnos_ranges* ranges, sector_t first, sector_t last) {
  unsigned long flags;
  bool used;

  spin_lock_irqsave(&ranges->lock, flags);
  used = tree_iter_first(&ranges->tree, first, last) != NULL;
  spin_unlock_irqrestore(&ranges->lock, flags);
  return used;
}
