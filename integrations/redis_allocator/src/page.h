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
  std::array<std::uint8_t, kBlocks> first_block;  // Of the span that each block is in.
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

class PageMap {
 public:
  // Null for an address that is in no huge page.
  Span* span_of(const void* object) const {
    Page* page = page_of(object);
    if (page == nullptr) return nullptr;
    return &page->spans[page->first_block[address_of(object) / kBlock % kBlocks]];
  }

  Page* page_of(const void* object) const {
    const std::uintptr_t number = address_of(object) / kHugePage;
    const Leaf* leaf = leaves_[number / kFanOut % kFanOut].load(std::memory_order_acquire);
    return leaf != nullptr ? (*leaf)[number % kFanOut].load(std::memory_order_acquire) : nullptr;
  }

  // For one thread at a time. False if memory has run out.
  bool set(const char* start, Page* page) {
    const std::uintptr_t number = address_of(start) / kHugePage;
    std::atomic<Leaf*>& leaf = leaves_[number / kFanOut % kFanOut];
    if (leaf == nullptr) leaf = reinterpret_cast<Leaf*>(map_zeros(sizeof(Leaf)));
    if (leaf == nullptr) return false;
    (*leaf)[number % kFanOut] = page;
    return true;
  }

 private:
  static constexpr std::size_t kFanOut = 1 << 14;  // 49 bits. Linux gives more only when asked.
  using Leaf = std::array<std::atomic<Page*>, kFanOut>;

  std::array<std::atomic<Leaf*>, kFanOut> leaves_{};
};

}  // namespace ouro::allocator
