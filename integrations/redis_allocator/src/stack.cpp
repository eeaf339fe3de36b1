#include "stack.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>

#include "system.h"

namespace ouro::allocator {
namespace {

// Without a limit, the first thread's stack is said to reach down to where mappings may yet be
// made.
constexpr std::size_t kDeepest = std::size_t{64} << 20;

Range libc, libgcc;

int (*backtrace_of_libunwind)(void**, int) = nullptr;
std::atomic<unsigned> readers{0}, forks{0};

void look_up_own_stack() {
  own_stack = {1, 1};  // Never again.
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return;
  void* lowest = nullptr;
  std::size_t size = 0;
  if (pthread_attr_getstack(&attributes, &lowest, &size) == 0) {
    const std::uintptr_t end = address_of(lowest) + size;
    own_stack = {end - std::min(size, kDeepest), end};
  }
  pthread_attr_destroy(&attributes);
}

}  // namespace

void prepare_stacks(const std::vector<Module>& modules) {
  for (const Module& module : modules) {
    if (module.mapped.holds(address_of(gnu_get_libc_version()))) libc = module.mapped;
    if (module.mapped.holds(reinterpret_cast<std::uintptr_t>(&_Unwind_Backtrace))) {
      libgcc = module.mapped;
    }
  }
  look_up_own_stack();
}

bool can_read_stack(Call call) {
  if (libgcc.holds(call.address)) return false;  // It allocates under a lock, for JIT frames.
  if (own_stack.end == 0) {
    // pthread_getattr_np allocates under the lock that a second call would wait for.
    if (libc.holds(call.address)) return true;
    look_up_own_stack();
  }
  return own_stack.holds(call.stack);
}

bool load_libunwind() {
  void* library = dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    dlerror();  // The program should not find our message there.
    return false;
  }
  backtrace_of_libunwind = reinterpret_cast<int (*)(void**, int)>(dlsym(library, "unw_backtrace"));
  return backtrace_of_libunwind != nullptr;
}

std::size_t read_quickly(Addresses& addresses) {
  if (backtrace_of_libunwind == nullptr) return 0;
  const int room = static_cast<int>(addresses.size());
  ++readers;
  const int count = forks == 0 ? backtrace_of_libunwind(addresses.data(), room) : 0;
  --readers;
  return 0 < count && count < room ? static_cast<std::size_t>(count) : 0;
}

void pause_libunwind() {
  ++forks;
  while (readers != 0) sched_yield();
}

void resume_libunwind(bool in_child) {
  if (in_child) {
    readers = 0;
    forks = 0;
  } else {
    --forks;
  }
}

}  // namespace ouro::allocator
