#include "pages.h"

#include <algorithm>
#include <mutex>
#include <new>

namespace ouro::allocator {
namespace {

constexpr std::uint64_t kAllFree = ~std::uint64_t{0};
// Mapping a page and faulting it in takes hundreds of microseconds, so a few empty ones wait for a
// while.
constexpr unsigned kMostSpares = 2;
constexpr std::uint64_t kSpareMilliseconds = 500;
constexpr std::size_t kDescriptionsAtOnce = 64;
constexpr std::size_t kDense = kHugePage / 8 * 7;
constexpr unsigned kLooksAtOnce = 32, kMadeAtOnce = 4;

unsigned lowest(std::uint64_t bits) { return static_cast<unsigned>(__builtin_ctzll(bits)); }

std::uint64_t run(unsigned first, unsigned blocks) {
  return kAllFree >> (kBlocks - blocks) << first;
}

unsigned longest_run(std::uint64_t bits) {
  unsigned length = 0;
  for (; bits != 0; bits &= bits >> 1) ++length;
  return length;
}

unsigned first_run(std::uint64_t bits, unsigned blocks) {
  while (--blocks > 0) bits &= bits >> 1;
  return lowest(bits);
}

// Whether some span has had no allocation for `patience`, and still holds objects.
bool is_overdue(Page& page, std::uint64_t now, std::uint64_t patience) {
  bool overdue = false;
  for (std::uint64_t rest = ~page.free_blocks; rest != 0;) {
    Span& span = page.spans[lowest(rest)];
    if (span.touched.exchange(false, std::memory_order_relaxed)) span.touched_at = now;
    overdue = overdue || now >= span.touched_at + patience;
    rest &= ~run(lowest(rest), span.blocks);
  }
  return overdue;
}

}  // namespace

Span* Pages::take(std::size_t size, unsigned lifetime) {
  const auto blocks =
      size > kLargestSmall ? static_cast<unsigned>(size / kBlock) : blocks_for(size);
  const std::lock_guard held(lock_);
  Page* page = find(blocks, lifetime);
  if (page == nullptr) return nullptr;
  const unsigned first = first_run(page->free_blocks, blocks);
  set_free_blocks(page, page->free_blocks & ~run(first, blocks));
  Span& span = page->spans[first];
  const std::uint64_t dirty = (page->dirty_blocks & run(first, blocks)) >> first;
  page->dirty_blocks |= run(first, blocks);
  span.dirty_blocks = static_cast<std::uint8_t>(dirty != 0 ? 64 - __builtin_clzll(dirty) : 0);
  span.start = page->start + first * kBlock;
  span.size = static_cast<std::uint32_t>(size);
  map_.set_span(span.start, blocks, size);
  span.lifetime = static_cast<std::uint8_t>(lifetime);
  span.blocks = static_cast<std::uint8_t>(blocks);
  span.touched.store(true, std::memory_order_relaxed);
  return &span;
}

Page* Pages::find(unsigned blocks, unsigned lifetime) {
  if (Page* own = tightest(blocks, lifetime)) return own;
  // A hole among longer-lived objects costs nothing to fill.
  for (unsigned longer = kLong; longer > lifetime; --longer) {
    if (Page* lent = tightest(blocks, longer)) return lent;
  }
  Page* open = classes_[lifetime].open;
  if (open != nullptr && open->room >= blocks) return open;
  if (Page* opened = open_page(lifetime)) return opened;
  for (unsigned any = 0; any < kLifetimes; ++any) {  // The system has no more.
    if (Page* closed = tightest(blocks, any)) return closed;
    open = classes_[any].open;
    if (open != nullptr && open->room >= blocks) return open;
  }
  return nullptr;
}

Page* Pages::tightest(unsigned blocks, unsigned lifetime) const {
  for (unsigned room = blocks; room < kBlocks; ++room) {
    if (Page* page = classes_[lifetime].closed[room].front()) return page;
  }
  return nullptr;
}

Page* Pages::open_page(unsigned lifetime) {
  Page* page = spares_.front();
  if (page != nullptr) {
    spares_.remove(page);
    --spare_count_;
  } else {
    page = new_page();
    if (page == nullptr) return nullptr;
  }
  Class& own = classes_[lifetime];
  if (own.open != nullptr) {
    own.closed[own.open->room].push_back(own.open);
    make_huge_if_dense(own.open);
  }
  own.open = page;
  join(page, lifetime, milliseconds());
  return page;
}

Page* Pages::new_page() {
  if (unused_.front() == nullptr) {
    char* more = map_zeros(kDescriptionsAtOnce * sizeof(Page));
    if (more == nullptr) return nullptr;
    for (std::size_t k = 0; k < kDescriptionsAtOnce; ++k) {
      unused_.push_back(new (more + k * sizeof(Page)) Page);
    }
  }
  Page* page = unused_.front();
  page->start = map_page();
  if (page->start == nullptr) return nullptr;
  if (!map_.set(page->start, page)) {
    unmap(page->start, kHugePage);
    return nullptr;
  }
  unused_.remove(page);
  page->free_blocks = kAllFree;
  page->dirty_blocks = 0;
  page->room = kBlocks;
  page->is_huge = false;
  small_.push_back(page);
  ++small_count_;
  ++counts_.mapped;
  return page;
}

void Pages::give_back(Span* span) {
  const std::lock_guard held(lock_);
  Page* page = map_.page_of(span->start);
  const auto first = static_cast<unsigned>(span - page->spans.data());
  set_free_blocks(page, page->free_blocks | run(first, span->blocks));
  if (page->free_blocks != kAllFree) return;
  leave(page);
  if (spare_count_ == kMostSpares) return release(page);
  page->due = milliseconds() + kSpareMilliseconds;
  spares_.push_back(page);
  ++spare_count_;
}

void Pages::set_free_blocks(Page* page, std::uint64_t free_blocks) {
  Class& own = classes_[page->lifetime];
  const unsigned room = longest_run(free_blocks);
  if (page != own.open && room != page->room) {
    own.closed[page->room].remove(page);
    own.closed[room].push_back(page);
  }
  page->free_blocks = free_blocks;
  page->room = room;
}

void Pages::join(Page* page, unsigned lifetime, std::uint64_t now) {
  Class& own = classes_[lifetime];
  page->lifetime = lifetime;
  if (lifetime != kLong) page->due = now + limits_[lifetime];
  own.all.push_back(page);
  if (page != own.open) own.closed[page->room].push_back(page);
  ++counts_.held[lifetime];
}

void Pages::leave(Page* page) {
  Class& own = classes_[page->lifetime];
  own.all.remove(page);
  if (page == own.open) {
    own.open = nullptr;
  } else {
    own.closed[page->room].remove(page);
  }
  --counts_.held[page->lifetime];
}

void Pages::release(Page* page) {
  map_.set(page->start, nullptr);
  unmap(page->start, kHugePage);
  if (!page->is_huge) {
    small_.remove(page);
    --small_count_;
  }
  unused_.push_back(page);
  ++counts_.released;
}

bool Pages::make_huge_if_dense(Page* page) {
  if (page->is_huge || longest_run(page->dirty_blocks) * kBlock < kDense) return false;
  if (!has_huge_pages_) has_huge_pages_ = has_huge_pages();
  if (!*has_huge_pages_ || resident_bytes(page->start) < kDense) return false;
  make_huge(page->start);
  page->is_huge = true;
  small_.remove(page);
  --small_count_;
  ++counts_.made_huge;
  return true;
}

// In turn, and only a few at a time, since the caller waits.
void Pages::look_for_dense_pages() {
  unsigned made = 0;
  for (unsigned left = std::min(small_count_, kLooksAtOnce); left > 0 && made < kMadeAtOnce;
       --left) {
    Page* page = small_.front();
    if (page == nullptr) return;
    small_.remove(page);
    small_.push_back(page);
    made += make_huge_if_dense(page);
  }
}

void Pages::inspect(std::uint64_t now) {
  const std::lock_guard held(lock_);
  for (unsigned lifetime = 0; lifetime < kLong; ++lifetime) {
    ByDue& all = classes_[lifetime].all;
    for (Page* page = all.front(); page != nullptr && page->due < now; page = all.front()) {
      if (is_overdue(*page, now, 2 * limits_[lifetime])) {
        leave(page);
        join(page, lifetime + 1, now);
        ++counts_.promoted;
      } else {
        all.remove(page);
        page->due = now + limits_[lifetime];
        all.push_back(page);
      }
    }
  }
  for (Page* page = spares_.front(); page != nullptr && page->due < now; page = spares_.front()) {
    spares_.remove(page);
    --spare_count_;
    release(page);
  }
  look_for_dense_pages();
}

void Pages::release_spares() {
  const std::lock_guard held(lock_);
  for (; spare_count_ > 0; --spare_count_) {
    Page* page = spares_.front();
    spares_.remove(page);
    release(page);
  }
}

PageCounts Pages::counts() {
  const std::lock_guard held(lock_);
  return counts_;
}

}  // namespace ouro::allocator
