// Counts that many threads add to without contending, and that any thread can sum.
#pragma once

#include <pthread.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <vector>

namespace ouro {

// A thread claims a stripe of cells at its first use, and from then on is its only writer. So it
// needs no atomic addition, which would cost a tenth of a small model's row. A stripe is never
// given back, but a later thread at the same address takes it over. Threads that find none free add
// atomically, to a few more stripes that they share.
class Counters {
 public:
  // The cells of a stripe.
  static constexpr std::size_t kAnswered = 0, kClamped = 1, kRefused = 2;
  static constexpr std::size_t clamped(std::size_t input) { return 3 + 2 * input; }
  static constexpr std::size_t refused(std::size_t input) { return 4 + 2 * input; }

  struct Stripe {
    std::uint64_t* cells;
    bool is_shared;

    void add(std::size_t cell, std::uint64_t count = 1) const noexcept {
      std::uint64_t* at = cells + cell;
      if (is_shared) {
        __atomic_fetch_add(at, count, __ATOMIC_RELAXED);
      } else {
        __atomic_store_n(at, __atomic_load_n(at, __ATOMIC_RELAXED) + count, __ATOMIC_RELAXED);
      }
    }
  };

  explicit Counters(std::size_t inputs);

  // The calling thread's. It never waits or allocates.
  Stripe own() const noexcept {
    const std::uintptr_t self = this_thread();
    const auto place = static_cast<std::size_t>(std::uint64_t{self} * kSpread >> shift_);
    if (__builtin_expect(owners_[place].load(std::memory_order_relaxed) != self, 0)) {
      return search(self, place);
    }
    return {cells_ + place * stride_, false};
  }

  std::uint64_t sum(std::size_t cell) const noexcept;

 private:
  static constexpr std::uint64_t kSpread = 0x9E3779B97F4A7C15;  // 2^64 over the golden ratio.

  struct Free {
    void operator()(void* memory) const noexcept { std::free(memory); }
  };

  // Never 0, and no other living thread's. Not from a thread_local: in a library from dlopen, a
  // thread's first use of one allocates.
  static std::uintptr_t this_thread() noexcept {
#if defined(__linux__) && \
    (defined(__aarch64__) || (defined(__x86_64__) && (__GNUC__ >= 11 || __clang_major__ >= 14)))
    return reinterpret_cast<std::uintptr_t>(__builtin_thread_pointer());
#else
    return (std::uintptr_t)pthread_self();  // A number on some systems, and a pointer on others.
#endif
  }

  Stripe search(std::uintptr_t self, std::size_t place) const noexcept;

  unsigned shift_;
  mutable std::vector<std::atomic<std::uintptr_t>> owners_;
  std::size_t stride_;
  std::unique_ptr<void, Free> memory_;
  std::uint64_t* cells_ = nullptr;
};

}  // namespace ouro
