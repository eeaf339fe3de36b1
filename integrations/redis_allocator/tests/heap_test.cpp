// The heap by itself, so that sanitizers can watch it.
#include "heap.h"

#include <atomic>
#include <cstring>
#include <memory>
#include <random>
#include <thread>
#include <utility>
#include <vector>

#include "expect.h"

using namespace ouro::allocator;

namespace {

constexpr unsigned kBrief = 0, kMedium = 2;
constexpr std::uint64_t kHour = 3'600'000;

// No page is overdue until a test moves the time on.
std::unique_ptr<Heap> new_heap() {
  auto heap = std::make_unique<Heap>();
  heap->pages().set_limits({kHour, 10 * kHour, 100 * kHour});
  return heap;
}

std::uintptr_t page_of(const void* object) { return address_of(object) / kHugePage; }

std::uint64_t mapped_pages(Heap& heap) {
  const PageCounts counts = heap.pages().counts();
  return counts.mapped - counts.released;
}

void size_classes_are_tight() {
  for (std::size_t size = 0; size <= kLargestSmall; ++size) {
    const unsigned size_class = size_class_of(size);
    const std::size_t served = size_of_class(size_class);
    EXPECT(served >= size && served % kAlignment == 0 && size_class < kSizeClasses);
    EXPECT(size_class == 0 || size_of_class(size_class - 1) < size);
    EXPECT(served <= size + std::max(kAlignment, size / 8));
    EXPECT(blocks_for(served) <= 16 && blocks_for(served) * kBlock >= served);
    for (std::size_t power = 1; power <= kBlock && size > 0 && size % power == 0; power *= 2) {
      EXPECT(served % power == 0);
    }
  }
}

std::uint64_t pages_after_a_burst(unsigned lifetime_of_burst) {
  const auto heap = new_heap();
  std::vector<void*> burst;
  for (unsigned k = 0; k < 20'000; ++k) {
    heap->allocate(100, kLong, 0);
    for (unsigned n = 0; n < 15; ++n) burst.push_back(heap->allocate(100, lifetime_of_burst, 0));
  }
  for (void* object : burst) heap->release(object);
  heap->trim();
  return mapped_pages(*heap);
}

void a_burst_leaves_only_the_lasting_pages() {
  EXPECT(pages_after_a_burst(kMedium) == 2);  // 2.24 MB last.
  EXPECT(pages_after_a_burst(kLong) == 18);
}

void an_overdue_page_moves_up_and_takes_longer_objects() {
  const auto heap = new_heap();
  const void* straggler = heap->allocate(64, kBrief, 0);
  std::uint64_t now = milliseconds();
  heap->tidy(now += kHour + 1);
  heap->tidy(now += kHour + 1);
  EXPECT(heap->pages().counts().held[kBrief] == 1);
  heap->tidy(now += kHour + 1);
  EXPECT(heap->pages().counts().held[1] == 1);
  heap->tidy(now += 20 * kHour);
  heap->tidy(now + 200 * kHour);
  EXPECT(heap->pages().counts().held[kLong] == 1 && heap->pages().counts().promoted == 3);
  EXPECT(page_of(heap->allocate(500, kLong, 0)) == page_of(straggler));
  EXPECT(page_of(heap->allocate(900, kMedium, 0)) == page_of(straggler));  // A hole is lent.
}

void a_page_in_use_stays_in_its_class() {
  const auto heap = new_heap();
  void* object = heap->allocate(64, kBrief, 0);
  for (std::uint64_t hour = 1; hour < 10; ++hour) {
    heap->release(std::exchange(object, heap->allocate(64, kBrief, 0)));
    heap->tidy(milliseconds() + hour * (kHour + 1));
  }
  EXPECT(heap->pages().counts().promoted == 0);
}

void an_idle_heap_gives_everything_back() {
  const auto heap = new_heap();
  for (unsigned lifetime = 0; lifetime < kLifetimes; ++lifetime) {
    heap->release(heap->allocate(64, lifetime, lifetime));
  }
  heap->tidy(milliseconds() + 10'000);
  EXPECT(mapped_pages(*heap) == 0);
}

void resizing_keeps_the_class() {
  const auto heap = new_heap();
  void* object = heap->allocate(16, kMedium, 0);
  for (std::size_t size = 17; size < kHugePage / 2; size *= 3) {
    object = heap->resize(object, size, 0);
    EXPECT(heap->pages().span_of(object)->lifetime == kMedium);
  }
}

// Each object is filled with the low byte of its size, and any thread may find and free it.
void threads_share_objects() {
  const auto heap = std::make_unique<Heap>();
  heap->pages().set_limits({1, 2, 3});
  std::vector<std::atomic<unsigned char*>> places(512);
  std::atomic<unsigned> faults{0};
  const auto drop = [&](unsigned char* object) {
    if (object == nullptr) return;
    const std::size_t size = heap->usable_size(object);
    if (object[0] != size / 16 % 256 || std::memcmp(object, object + 1, size - 1) != 0) ++faults;
    heap->release(object);
  };
  std::vector<std::thread> threads;
  for (unsigned number = 0; number < 4; ++number) {
    threads.emplace_back([&, number] {
      std::mt19937_64 random(number);
      for (unsigned turn = 0; turn < 20'000; ++turn) {
        const std::size_t size = random() % (std::size_t{1} << random() % (turn % 256 ? 12 : 23));
        void* object = heap->allocate(size, static_cast<unsigned>(random() % 4), number % 3);
        const std::size_t usable = heap->usable_size(object);
        if (usable < size) ++faults;
        std::memset(object, static_cast<int>(usable / 16 % 256), usable);
        drop(places[random() % places.size()].exchange(static_cast<unsigned char*>(object)));
        if (turn % 512 == 0) heap->tidy(milliseconds());
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  for (auto& place : places) drop(place);
  heap->trim();
  EXPECT(faults == 0 && mapped_pages(*heap) == 0);
}

}  // namespace

int main() {
  size_classes_are_tight();
  a_burst_leaves_only_the_lasting_pages();
  an_overdue_page_moves_up_and_takes_longer_objects();
  a_page_in_use_stays_in_its_class();
  an_idle_heap_gives_everything_back();
  resizing_keeps_the_class();
  threads_share_objects();
  return verdict();
}
