#include "stack.h"

#include <gnu/libc-version.h>
#include <pthread.h>

#include <algorithm>

#include "system.h"

namespace ouro::allocator {
namespace {

// Without a limit, the first thread's stack is said to reach down to where mappings may yet be
// made.
constexpr std::size_t kDeepest = std::size_t{64} << 20;

Range libc, libgcc;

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

}  // namespace ouro::allocator
