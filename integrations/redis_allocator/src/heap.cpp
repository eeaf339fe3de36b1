#include "heap.h"

#include <algorithm>
#include <cstring>

namespace ouro::allocator {
namespace {

constexpr std::uint64_t kTidyMilliseconds = 100;

std::size_t served_size(std::size_t size) {
  return size <= kLargestSmall ? size_of_class(size_class_of(size)) : rounded_up(size, kBlock);
}

}  // namespace

void* Heap::allocate_slowly(unsigned size_class, unsigned lifetime, unsigned arena) {
  tidy_if_due();
  Arena& own = arenas_[arena];
  Bin& bin = own.bins[lifetime][size_class];
  if (const std::lock_guard held(own.lock); bin.front() != nullptr) return take_from(bin);
  const std::size_t size = size_of_class(size_class);
  Span* span = take_span(blocks_for(size), lifetime);
  if (span == nullptr) return nullptr;
  span->freed = nullptr;
  span->used = 0;
  span->capacity = static_cast<std::uint16_t>(span->blocks * kBlock / size);
  span->size = static_cast<std::uint32_t>(size);
  span->size_class = static_cast<std::uint8_t>(size_class);
  span->arena = static_cast<std::uint8_t>(arena);
  // Another thread may have filled the bin since, and the new span must not stay empty behind it.
  Bin alone;
  alone.push_back(span);
  void* object = take_from(alone);
  const std::lock_guard held(own.lock);
  own.in_use = true;
  if (alone.front() != nullptr) bin.push_back(span);
  return object;
}

void* Heap::allocate_large(std::size_t size, unsigned lifetime) {
  if (size > kHugePage) return allocate_mapped(size, kAlignment);
  tidy_if_due();
  Span* span = take_span(static_cast<unsigned>(served_size(size) / kBlock), lifetime);
  if (span == nullptr) return nullptr;
  span->size = static_cast<std::uint32_t>(served_size(size));
  span->size_class = kSizeClasses;
  return span->fresh;
}

void* Heap::allocate_mapped(std::size_t size, std::size_t alignment) {
  if (void* object = mapped::allocate(size, alignment)) return object;
  trim();
  return mapped::allocate(size, alignment);
}

void* Heap::allocate_aligned(std::size_t size, std::size_t alignment, unsigned lifetime,
                             unsigned arena) {
  if (alignment > kBlock || size > kHugePage) {
    return allocate_mapped(size, std::max(alignment, kAlignment));
  }
  // Spans start at blocks, and a multiple of a power of two is served as such a multiple.
  return allocate(rounded_up(std::max(size, alignment), alignment), lifetime, arena);
}

void* Heap::allocate_zeroed(std::size_t size, unsigned lifetime, unsigned arena) {
  void* object = allocate(size, lifetime, arena);
  if (object != nullptr && size <= kHugePage) std::memset(object, 0, served_size(size));
  return object;
}

void* Heap::resize(void* object, std::size_t size, unsigned arena) {
  const Span* span = pages_.span_of(object);
  if (size > kHugePage) {
    if (void* moved = span == nullptr ? mapped::resize(object, size) : nullptr) return moved;
  } else if (span != nullptr && served_size(size) == span->size) {
    return object;
  }
  const std::size_t had = usable_size(object);
  void* moved = allocate(size, span != nullptr ? span->lifetime : kLong, arena);
  if (moved == nullptr) return size <= had ? object : nullptr;
  std::memcpy(moved, object, std::min(size, had));
  release(object);
  return moved;
}

Span* Heap::take_span(unsigned blocks, unsigned lifetime) {
  if (Span* span = pages_.take(blocks, lifetime)) return span;
  give_back_empty_spans();
  return pages_.take(blocks, lifetime);
}

void Heap::give_back(Span* span) {
  pages_.give_back(span);
  tidy_if_due();
}

void Heap::give_back_empty_spans() {
  for (Arena& arena : arenas_) {
    const std::lock_guard held(arena.lock);
    if (!arena.in_use) continue;
    for (auto& bins : arena.bins) {
      for (Bin& bin : bins) {
        Span* span = bin.front();
        if (span == nullptr || span->used > 0) continue;
        bin.remove(span);
        pages_.give_back(span);
      }
    }
  }
}

void Heap::trim() {
  give_back_empty_spans();
  pages_.release_spares();
}

void Heap::tidy(std::uint64_t now) {
  give_back_empty_spans();
  pages_.inspect(now);
}

void Heap::tidy_if_due() {
  const std::uint64_t now = milliseconds();
  std::uint64_t due = next_tidy_.load(std::memory_order_relaxed);
  if (now >= due && next_tidy_.compare_exchange_strong(due, now + kTidyMilliseconds)) tidy(now);
}

}  // namespace ouro::allocator
