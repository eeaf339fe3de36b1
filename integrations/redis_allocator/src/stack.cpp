#include "stack.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <pthread.h>

#include <algorithm>
#include <stdexcept>
#include <string>

namespace ouro::allocator {
namespace {

// Without a limit, the first thread's stack is said to reach down to where mappings may yet be
// made.
constexpr std::size_t kDeepest = std::size_t{64} << 20;

struct Bases {  // libgcc's dwarf_eh_bases
  void *text, *data, *function;
};
const void* (*find_entry)(std::uintptr_t address, Bases* bases);

decltype(&pthread_self) own_thread;
decltype(&pthread_getattr_np) get_attributes;
decltype(&pthread_attr_getstack) get_stack;
decltype(&pthread_attr_destroy) drop_attributes;

Range libc, libgcc;
const std::vector<Module>* at_start;  // Never destroyed.

// From that library, or from those that it needs, and from no other.
template <class Function>
void bind(Function*& function, const char* library, const char* name) {
  void* handle = dlopen(library, RTLD_NOW);
  function = reinterpret_cast<Function*>(handle != nullptr ? dlsym(handle, name) : nullptr);
  if (function == nullptr) throw std::runtime_error(std::string(library) + " has no " + name);
}

Range module_with(std::uintptr_t address) {
  for (const Module& module : *at_start) {
    if (module.mapped.holds(address)) return module.mapped;
  }
  return {};
}

void look_up_own_stack() {
  own_stack = {1, 1};  // Never again.
  pthread_attr_t attributes;
  if (get_attributes(own_thread(), &attributes) != 0) return;
  void* lowest = nullptr;
  std::size_t size = 0;
  if (get_stack(&attributes, &lowest, &size) == 0) {
    const std::uintptr_t end = address_of(lowest) + size;
    own_stack = {end - std::min(size, kDeepest), end};
  }
  drop_attributes(&attributes);
}

}  // namespace

void prepare_stacks(const std::vector<Module>& modules) {
  bind(unwinder.backtrace, LIBGCC_S_SO, "_Unwind_Backtrace");
  bind(unwinder.address_in, LIBGCC_S_SO, "_Unwind_GetIP");
  bind(unwinder.stack_in, LIBGCC_S_SO, "_Unwind_GetCFA");
  bind(find_entry, LIBGCC_S_SO, "_Unwind_Find_FDE");
  bind(own_thread, LIBPTHREAD_SO, "pthread_self");
  bind(get_attributes, LIBPTHREAD_SO, "pthread_getattr_np");
  bind(get_stack, LIBPTHREAD_SO, "pthread_attr_getstack");
  bind(drop_attributes, LIBPTHREAD_SO, "pthread_attr_destroy");
  at_start = new std::vector<Module>(modules);
  libc = module_with(reinterpret_cast<std::uintptr_t>(get_attributes));
  libgcc = module_with(reinterpret_cast<std::uintptr_t>(unwinder.backtrace));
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

FrameRule frame_rule_at(std::uintptr_t return_address) {
  if (module_with(return_address - 1).end == 0) return {};
  Bases bases{};
  const void* entry = find_entry(return_address - 1, &bases);
  if (entry == nullptr) return {FrameRule::End::kOutermost};  // The unwinder ends there too.
  return frame_rule(entry, address_of(bases.function), return_address);
}

}  // namespace ouro::allocator
