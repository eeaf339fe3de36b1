// A heap that is told each object's lifetime class. A wrong class costs memory and nothing else.
//
// Threads have arenas and no caches, because one cached object would hold a whole huge page.
//
// - A class fills its newest page alone. After that, shorter-lived objects may use the page's
//   holes.
// - If a span has had no allocation for twice its page's limit and still holds objects, the page
//   moves to the next class. Longer-lived objects then fill it before they open another.
// - An empty page goes back at once, but for two that wait half a second.
// - There is no background thread: calls of the allocator tidy the heap, ten times a second at
//   most.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <new>

#include "bytes.h"
#include "lock.h"
#include "mapped.h"
#include "pages.h"

namespace ouro::allocator {

struct Form {
  std::size_t alignment = kAlignment;  // A power of two.
  bool zeroed = false;
};

// It needs no constructor or destructor to run, so it works before and after all others.
class Heap {
 public:
  static constexpr unsigned kArenas = 32;

  // Each gives null when memory has run out.
  void* allocate(std::size_t size, unsigned lifetime, unsigned arena, bool zeroed = false) {
    if (size > kLargestSmall) return allocate_large(size, lifetime, zeroed);
    return allocate_small(size_class_of(size), lifetime, arena, zeroed);
  }
  void* allocate(std::size_t size, unsigned lifetime, unsigned arena, Form form);
  // The object keeps its class. After null it is as it was. Zeros go past its old usable size.
  void* resize(void* object, std::size_t size, unsigned arena, Form form = {});

  // Stops the program if the object is free already.
  void release(void* object) {
    Span* span = pages_.span_of(object);
    if (span == nullptr) return mapped::release(object);
    if (span->size_class == kSizeClasses) return release_large(span, object);
    Arena& arena = arenas_[span->arena];
    std::unique_lock held(arena.lock);
    if (!is_held(*span, object)) return refuse(held);
    span->freed = new (object) Freed{span->freed, mark_for(object)};
    Bin& bin = arena.bins[span->lifetime][span->size_class];
    if (span->used == span->capacity) bin.push_back(span);
    if (--span->used > 0 || bin.front() == span) return;  // The front one waits for `tidy`.
    bin.remove(span);
    held.unlock();
    give_back(span);
  }

  // The usable size that such an object gets; 0 if there can be none.
  static std::size_t served_size(std::size_t size, std::size_t alignment = kAlignment);

  std::size_t usable_size(const void* object) const {
    if (const std::size_t small = pages_.map().small_size(object)) return small;
    const Span* span = pages_.span_of(object);
    return span != nullptr ? span->size : mapped::usable_size(object);
  }

  // Gives back all that is empty.
  void trim();
  // What the heap does by itself ten times a second, while it is in use.
  void tidy(std::uint64_t now);

  template <class Visit>
  void each_lock(Visit visit) {
    for (Arena& arena : arenas_) visit(arena.lock);
    visit(pages_.lock());
  }

  Pages& pages() { return pages_; }

 private:
  // The spans that have room. Only the front one may be empty.
  using Bin = Ring<Span, &Span::in_bin>;

  struct alignas(128) Arena {
    Lock lock;
    bool in_use = false;
    std::uint8_t allocations = 0;
    std::array<std::array<Bin, kSizeClasses>, kLifetimes> bins{};
  };

  void* allocate_small(unsigned size_class, unsigned lifetime, unsigned arena, bool zeroed) {
    Arena& own = arenas_[arena];
    std::unique_lock held(own.lock);
    Bin& bin = own.bins[lifetime][size_class];
    if (bin.front() == nullptr || ++own.allocations % 64 == 0) {
      held.unlock();
      return allocate_slowly(size_class, lifetime, arena, zeroed);
    }
    const Taken taken = take_from(bin);
    held.unlock();
    return taken.made(zeroed);
  }

  struct Taken {
    void* object;
    std::size_t dirty_bytes;  // The rest is 0, and writing to it would make it resident.

    void* made(bool zeroed) const {
      if (zeroed) clear_bytes(object, dirty_bytes);
      return object;
    }
  };

  static Taken take_from(Bin& bin) {
    Span* span = bin.front();
    Taken taken{span->freed, span->size};
    if (taken.object != nullptr) {
      span->freed = span->freed->next;
      __builtin_prefetch(span->freed, 1);
    } else {
      taken.object = span->start + span->fresh;
      if (span->fresh >= span->dirty_blocks * kBlock) taken.dirty_bytes = 0;
      span->fresh += span->size;
    }
    if (taken.dirty_bytes != 0) static_cast<Freed*>(taken.object)->mark = 0;
    span->touched.store(true, std::memory_order_relaxed);
    if (++span->used == span->capacity) bin.remove(span);
    return taken;
  }

  // Under the lock of the span's arena. A span that was given back has no object in use.
  static bool is_held(const Span& span, const void* object) {
    if (span.used == 0 || address_of(object) - address_of(span.start) >= span.fresh) return false;
    return static_cast<const Freed*>(object)->mark != mark_for(object) || !is_listed(span, object);
  }
  static bool is_listed(const Span& span, const void* object);
  [[noreturn]] static void refuse(std::unique_lock<Lock>& held);
  void confirm_held(const Span& span, const void* object);

  void* allocate_slowly(unsigned size_class, unsigned lifetime, unsigned arena, bool zeroed);
  void* allocate_large(std::size_t size, unsigned lifetime, bool zeroed);
  void* allocate_mapped(std::size_t size, std::size_t alignment);
  void release_large(Span* span, const void* object);
  Span* take_span(std::size_t size, unsigned lifetime);
  void give_back(Span* span);
  void give_back_empty_spans();
  void tidy_if_due();

  std::array<Arena, kArenas> arenas_{};
  std::atomic<std::uint64_t> next_tidy_{0};
  Pages pages_;
};

}  // namespace ouro::allocator
