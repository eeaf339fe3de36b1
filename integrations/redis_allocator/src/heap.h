// A heap that is told each object's lifetime class. A wrong class costs memory and nothing else.
//
// Threads have arenas and no caches, because one cached object would hold a whole huge page.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>

#include "lock.h"
#include "mapped.h"
#include "pages.h"

namespace ouro::allocator {

// It needs no constructor or destructor to run, so it works before and after all others.
class Heap {
 public:
  static constexpr unsigned kArenas = 32;

  // Each gives null when memory has run out. `alignment` is a power of two.
  void* allocate(std::size_t size, unsigned lifetime, unsigned arena) {
    if (size > kLargestSmall) return allocate_large(size, lifetime);
    return allocate_small(size_class_of(size), lifetime, arena);
  }
  void* allocate_aligned(std::size_t size, std::size_t alignment, unsigned lifetime,
                         unsigned arena);
  void* allocate_zeroed(std::size_t size, unsigned lifetime, unsigned arena);
  // The object keeps its class. After null it is as it was.
  void* resize(void* object, std::size_t size, unsigned arena);

  void release(void* object) {
    Span* span = pages_.span_of(object);
    if (span == nullptr) return mapped::release(object);
    if (span->size_class == kSizeClasses) return give_back(span);
    Arena& arena = arenas_[span->arena];
    std::unique_lock held(arena.lock);
    *static_cast<void**>(object) = span->freed;
    span->freed = object;
    Bin& bin = arena.bins[span->lifetime][span->size_class];
    if (span->used == span->capacity) bin.push_back(span);
    if (--span->used > 0 || bin.front() == span) return;  // The front one waits for `tidy`.
    bin.remove(span);
    held.unlock();
    give_back(span);
  }

  std::size_t usable_size(const void* object) const {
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

  void* allocate_small(unsigned size_class, unsigned lifetime, unsigned arena) {
    Arena& own = arenas_[arena];
    std::unique_lock held(own.lock);
    Bin& bin = own.bins[lifetime][size_class];
    if (bin.front() != nullptr && ++own.allocations % 64 != 0) return take_from(bin);
    held.unlock();
    return allocate_slowly(size_class, lifetime, arena);
  }

  static void* take_from(Bin& bin) {
    Span* span = bin.front();
    void* object = span->freed;
    if (object != nullptr) {
      span->freed = *static_cast<void**>(object);
      __builtin_prefetch(span->freed, 1);
    } else {
      object = span->fresh;
      span->fresh += span->size;
    }
    span->touched.store(true, std::memory_order_relaxed);
    if (++span->used == span->capacity) bin.remove(span);
    return object;
  }

  void* allocate_slowly(unsigned size_class, unsigned lifetime, unsigned arena);
  void* allocate_large(std::size_t size, unsigned lifetime);
  void* allocate_mapped(std::size_t size, std::size_t alignment);
  Span* take_span(unsigned blocks, unsigned lifetime);
  void give_back(Span* span);
  void give_back_empty_spans();
  void tidy_if_due();

  std::array<Arena, kArenas> arenas_{};
  std::atomic<std::uint64_t> next_tidy_{0};
  Pages pages_;
};

}  // namespace ouro::allocator
