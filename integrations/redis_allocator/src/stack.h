// Reads the call stack of an allocation, in a program that has no frame pointers.
#pragma once

#include <unwind.h>

#include <array>
#include <cstdint>
#include <vector>

#include "modules.h"

namespace ouro::allocator {

// The call of malloc or one of its kin.
struct Call {
  std::uintptr_t address;  // To return to.
  std::uintptr_t stack;    // The caller's stack pointer.
};

// The memory of this thread's own stack, once `can_read_stack` has looked it up.
inline thread_local Range own_stack;

// Once, before the rest.
void prepare_stacks(const std::vector<Module>& modules);

// False inside the unwinder itself, and on a stack that the program has switched to: one that is
// made by hand may have no proper end.
bool can_read_stack(Call call);

// Calls visit(return address, stack pointer) for each frame from the caller's outwards, until it
// returns false. This is libgcc's unwinder: it takes no lock, and about 200 ns a frame.
template <class Visit>
void each_frame(Call call, Visit visit) {
  auto step = [&](_Unwind_Context* frame) {
    const std::uintptr_t address = _Unwind_GetIP(frame), stack = _Unwind_GetCFA(frame);
    return stack < call.stack || (address != 0 && visit(address, stack));
  };
  const auto stepped = [](_Unwind_Context* frame, void* own) {
    return (*static_cast<decltype(step)*>(own))(frame) ? _URC_NO_REASON : _URC_END_OF_STACK;
  };
  _Unwind_Backtrace(stepped, &step);
}

// libunwind is ten times as fast, but keeps locks and a table for each thread, and its symbols
// would replace libgcc's if it were linked. So it is loaded on demand. False if it is not
// installed.
bool load_libunwind();

// The return addresses, with some of the allocator's own. 0 if they do not fit, if libunwind is not
// loaded, or during a fork.
using Addresses = std::array<void*, 96>;
std::size_t read_quickly(Addresses& addresses);

// No thread is inside libunwind between these two, so that a child finds its locks open.
void pause_libunwind();
void resume_libunwind(bool in_child);

}  // namespace ouro::allocator
