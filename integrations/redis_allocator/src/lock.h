// A lock for short work. Unlike a mutex, it is released by a plain store.
#pragma once

#include <atomic>

#include "system.h"

namespace ouro::allocator {

// Set while this thread holds every lock for a fork. Other libraries' fork handlers may allocate.
inline thread_local bool holds_every_lock = false;

class Lock {
 public:
  bool try_lock() { return !held_.exchange(true, std::memory_order_acquire); }
  void lock() {
    if (!try_lock()) wait();
  }
  void unlock() {
    if (!holds_every_lock) held_.store(false, std::memory_order_release);
  }

 private:
  [[gnu::noinline]] void wait() {
    if (holds_every_lock) return;
    for (unsigned tries = 0; held_.load(std::memory_order_relaxed) || !try_lock(); ++tries) {
      give_way(tries >= 32);
    }
  }

  std::atomic<bool> held_{false};
};

}  // namespace ouro::allocator
