// The huge pages. Each has a lifetime class, and goes back to the system when its last span does.
// It starts as small pages, and becomes one huge page once the program has touched nearly all of
// it.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "lock.h"
#include "page.h"

namespace ouro::allocator {

// The most milliseconds that an object of each class but the last should live.
using Limits = std::array<std::uint64_t, kLong>;

struct PageCounts {
  std::array<std::uint64_t, kLifetimes> held{};
  std::uint64_t mapped = 0, released = 0, promoted = 0, made_huge = 0;
};

class Pages {
 public:
  // Before the first span of a class that has a limit.
  void set_limits(const Limits& limits) { limits_ = limits; }

  // For objects of a size that is served. The caller fills in the rest of the objects' part of the
  // span. Null if memory has run out.
  Span* take(std::size_t size, unsigned lifetime);
  void give_back(Span* span);

  // Moves pages whose objects are overdue to the next class, releases idle spare pages, and
  // makes some huge.
  void inspect(std::uint64_t now);
  void release_spares();

  Span* span_of(const void* object) const { return map_.span_of(object); }
  const PageMap& map() const { return map_; }
  PageCounts counts();
  Lock& lock() { return lock_; }

 private:
  using ByRoom = Ring<Page, &Page::by_room>;
  using ByDue = Ring<Page, &Page::by_due>;

  // A page is open until it has no room for some span. Until then only its own class may use it;
  // or a burst of shorter-lived objects would spread the longer-lived ones over every new page.
  struct Class {
    Page* open = nullptr;
    std::array<ByRoom, kBlocks + 1> closed{};
    ByDue all;
  };

  Page* find(unsigned blocks, unsigned lifetime);
  Page* tightest(unsigned blocks, unsigned lifetime) const;
  Page* open_page(unsigned lifetime);
  Page* new_page();
  void set_free_blocks(Page* page, std::uint64_t free_blocks);
  void join(Page* page, unsigned lifetime, std::uint64_t now);
  void leave(Page* page);
  void release(Page* page);
  bool make_huge_if_dense(Page* page);
  void look_for_dense_pages();

  Lock lock_;
  Limits limits_{};
  std::array<Class, kLifetimes> classes_{};
  ByDue spares_, unused_;  // The latter are descriptions with no memory.
  Ring<Page, &Page::among_small> small_;
  unsigned spare_count_ = 0, small_count_ = 0;
  std::optional<bool> has_huge_pages_;
  PageCounts counts_;
  PageMap map_;
};

}  // namespace ouro::allocator
