// What is known of each huge page, and how to find it from an address. It is kept outside the
// pages: at their starts, it would all fall in the same few cache sets.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "ring.h"
#include "sizes.h"

namespace ouro::allocator {

// The start of an object in its span's list of free ones.
struct Freed {
  Freed* next;
  std::uintptr_t mark;  // Unless this is `mark_for` the object, it is not in the list.
};

inline std::uintptr_t mark_for(const void* object) {
  return address_of(object) ^ 0xF4EEF4EE0B1EC7ED;
}

struct alignas(64) Span {
  // These four are under the lock of its arena.
  Freed* freed;
  Links<Span> in_bin;
  std::uint32_t fresh;  // Where the first object starts that was never handed out.
  std::uint16_t used;
  // These are fixed while it holds an object.
  std::uint16_t capacity;
  char* start;
  std::uint32_t size;
  std::uint8_t dirty_blocks;  // Those after them hold zeros that the program has not touched.
  std::uint8_t size_class;    // kSizeClasses for one large object, which has no arena.
  std::uint8_t lifetime, arena, blocks;
  // An allocation only sets the flag. The next inspection of the page turns that into a time.
  std::atomic<bool> touched;
  std::uint64_t touched_at;
};
static_assert(sizeof(Span) == 64);

struct Page {
  char* start;
  std::uint64_t free_blocks;   // A bit for each.
  std::uint64_t dirty_blocks;  // That were ever in a span.
  std::uint64_t due;           // Its next inspection; for a spare page, its release.
  Links<Page> by_room, by_due, among_small;
  bool is_huge;
  unsigned lifetime;
  unsigned room;  // Its longest run of free blocks.
  std::array<Span, kBlocks> spans;
};

// What a lookup needs of each block lies close together, so that it stays in the cache.
class PageMap {
 public:
  // Each is null, or 0, for an address that is in no huge page.
  Page* page_of(const void* object) const {
    const Leaf* leaf = leaf_of(object);
    return leaf != nullptr ? leaf->pages[page_in_leaf(object)].load(std::memory_order_acquire)
                           : nullptr;
  }

  Span* span_of(const void* object) const {
    Page* page = page_of(object);
    return page != nullptr ? &page->spans[leaf_of(object)->first_block[block_in_leaf(object)]]
                           : nullptr;
  }

  // Also 0 for a large object.
  std::size_t small_size(const void* object) const {
    const Leaf* leaf = leaf_of(object);
    return leaf != nullptr ? kAlignment * leaf->sizes[block_in_leaf(object)] : 0;
  }

  // The rest is for one thread at a time. False if memory has run out.
  bool set(const char* start, Page* page) {
    std::atomic<Leaf*>& leaf = leaves_[address_of(start) / kHugePage / kFanOut % kLeaves];
    if (leaf == nullptr) leaf = reinterpret_cast<Leaf*>(map_zeros(sizeof(Leaf)));
    if (leaf == nullptr) return false;
    leaf.load()->pages[page_in_leaf(start)] = page;
    set_span(start, kBlocks, 0);
    return true;
  }

  void set_span(const char* start, unsigned blocks, std::size_t size) {
    Leaf* leaf = leaf_of(start);
    for (std::size_t first = block_in_leaf(start), k = first; k < first + blocks; ++k) {
      leaf->first_block[k] = static_cast<std::uint8_t>(first % kBlocks);
      leaf->sizes[k] = static_cast<std::uint16_t>(size <= kLargestSmall ? size / kAlignment : 0);
      asm("" : "+r"(k));  // As in bytes.h.
    }
  }

 private:
  static constexpr std::size_t kFanOut = 1 << 13;
  static constexpr std::size_t kLeaves = 1 << 14;  // 48 bits. Linux gives more only when asked.

  struct Leaf {
    std::array<std::atomic<Page*>, kFanOut> pages;
    std::array<std::uint8_t, kFanOut * kBlocks> first_block;  // Of the span that each is in.
    std::array<std::uint16_t, kFanOut * kBlocks> sizes;
  };

  Leaf* leaf_of(const void* object) const {
    return leaves_[address_of(object) / kHugePage / kFanOut % kLeaves].load(
        std::memory_order_acquire);
  }
  static std::size_t page_in_leaf(const void* object) { return block_in_leaf(object) / kBlocks; }
  static std::size_t block_in_leaf(const void* object) {
    return address_of(object) / kBlock % (kFanOut * kBlocks);
  }

  std::array<std::atomic<Leaf*>, kLeaves> leaves_{};
};

}  // namespace ouro::allocator
