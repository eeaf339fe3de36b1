// The state that malloc and its kin share. process.cpp sets it up from the environment.
#pragma once

#include <atomic>
#include <cerrno>

#include "heap.h"
#include "predictor.h"
#include "tracer.h"

namespace ouro::allocator {

inline Heap heap;

// Null until start-up has made them. They are never destroyed, since other threads may outlive
// exit.
inline std::atomic<Predictor*> predictor{nullptr};
inline std::atomic<Tracer*> tracer{nullptr};

// While one exists, this thread's allocations are the allocator's own: neither predicted nor
// traced.
class OwnWork {
 public:
  OwnWork() { going_on = true; }
  OwnWork(const OwnWork&) = delete;
  OwnWork& operator=(const OwnWork&) = delete;
  ~OwnWork() {
    going_on = false;
    errno = errno_before_;
  }

  static inline thread_local bool going_on = false;

 private:
  int errno_before_ = errno;
};

inline thread_local unsigned arena_plus_one = 0;
unsigned choose_arena();

inline unsigned own_arena() { return arena_plus_one != 0 ? arena_plus_one - 1 : choose_arena(); }

}  // namespace ouro::allocator
