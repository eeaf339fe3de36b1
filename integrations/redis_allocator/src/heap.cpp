#include "heap.h"

#include <algorithm>

namespace ouro::allocator {
namespace {

constexpr std::uint64_t kTidyMilliseconds = 100;

bool needs_mapping(std::size_t size, std::size_t alignment) {
  return alignment > kBlock || size > kHugePage;
}

// Spans start at blocks, and a multiple of a power of two is served as such a multiple.
std::size_t padded(std::size_t size, std::size_t alignment) {
  return rounded_up(std::max(size, alignment), alignment);
}

}  // namespace

std::size_t Heap::served_size(std::size_t size, std::size_t alignment) {
  if (needs_mapping(size, alignment)) return mapped::served_size(size, alignment);
  size = padded(size, alignment);
  return size <= kLargestSmall ? size_of_class(size_class_of(size)) : rounded_up(size, kBlock);
}

void* Heap::allocate_slowly(unsigned size_class, unsigned lifetime, unsigned arena, bool zeroed) {
  tidy_if_due();
  Arena& own = arenas_[arena];
  Bin& bin = own.bins[lifetime][size_class];
  if (std::unique_lock held(own.lock); bin.front() != nullptr) {
    const Taken taken = take_from(bin);
    held.unlock();
    return taken.made(zeroed);
  }
  const std::size_t size = size_of_class(size_class);
  Span* span = take_span(size, lifetime);
  if (span == nullptr) return nullptr;
  span->freed = nullptr;
  span->fresh = 0;
  span->capacity = static_cast<std::uint16_t>(span->blocks * kBlock / size);
  span->size_class = static_cast<std::uint8_t>(size_class);
  span->arena = static_cast<std::uint8_t>(arena);
  // Another thread may have filled the bin since, and the new span must not stay empty behind it.
  Bin alone;
  alone.push_back(span);
  void* object = take_from(alone).made(zeroed);
  const std::lock_guard held(own.lock);
  own.in_use = true;
  if (alone.front() != nullptr) bin.push_back(span);
  return object;
}

void* Heap::allocate_large(std::size_t size, unsigned lifetime, bool zeroed) {
  if (size > kHugePage) return allocate_mapped(size, kAlignment);
  tidy_if_due();
  Span* span = take_span(served_size(size), lifetime);
  if (span == nullptr) return nullptr;
  span->size_class = kSizeClasses;
  span->used = 1;
  return Taken{span->start, span->dirty_blocks * kBlock}.made(zeroed);
}

void* Heap::allocate_mapped(std::size_t size, std::size_t alignment) {
  if (void* object = mapped::allocate(size, alignment)) return object;
  trim();
  return mapped::allocate(size, alignment);
}

void* Heap::allocate(std::size_t size, unsigned lifetime, unsigned arena, Form form) {
  if (needs_mapping(size, form.alignment)) return allocate_mapped(size, form.alignment);
  return allocate(padded(size, form.alignment), lifetime, arena, form.zeroed);
}

void* Heap::resize(void* object, std::size_t size, unsigned arena, Form form) {
  const Span* span = pages_.span_of(object);
  span != nullptr ? confirm_held(*span, object) : mapped::confirm_held(object);
  const std::size_t had = usable_size(object);
  const bool is_aligned = (address_of(object) & (form.alignment - 1)) == 0;
  if (span == nullptr) {
    const bool stays_mapped = size > kHugePage && form.alignment <= kAlignment;
    if (void* moved = stays_mapped ? mapped::resize(object, size) : nullptr) return moved;
  } else if (is_aligned && served_size(size, form.alignment) == had) {
    return object;
  }
  void* moved = allocate(size, span != nullptr ? span->lifetime : kLong, arena, form);
  if (moved == nullptr) return size <= had && is_aligned ? object : nullptr;
  copy_bytes(moved, object, std::min(served_size(size, form.alignment), had));
  release(object);
  return moved;
}

void Heap::release_large(Span* span, const void* object) {
  confirm_held(*span, object);
  span->used = 0;
  give_back(span);
}

void Heap::confirm_held(const Span& span, const void* object) {
  if (span.size_class == kSizeClasses) {
    if (span.used == 0 || object != span.start) stop_program(kNotHeld);
  } else if (std::unique_lock held(arenas_[span.arena].lock); !is_held(span, object)) {
    refuse(held);
  }
}

bool Heap::is_listed(const Span& span, const void* object) {
  const Freed* each = span.freed;
  for (unsigned left = span.capacity; each != nullptr && each != object && left > 0; --left) {
    each = each->next;
  }
  return each != nullptr;
}

void Heap::refuse(std::unique_lock<Lock>& held) {
  held.unlock();  // The program's handler of SIGABRT may allocate.
  stop_program(kNotHeld);
}

Span* Heap::take_span(std::size_t size, unsigned lifetime) {
  if (Span* span = pages_.take(size, lifetime)) return span;
  give_back_empty_spans();
  return pages_.take(size, lifetime);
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
