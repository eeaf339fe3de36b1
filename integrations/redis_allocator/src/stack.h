// Reads the call stack of an allocation, in a program that has no frame pointers.
//
// It uses libgcc. libunwind is faster, but inside a malloc it can deadlock, or write to a
// descriptor that the program has reused.
#pragma once

#include <unwind.h>

#include <cstdint>
#include <vector>

#include "frame_rule.h"
#include "modules.h"
#include "system.h"

namespace ouro::allocator {

// The call of malloc or one of its kin.
struct Call {
  std::uintptr_t address;  // To return to.
  std::uintptr_t stack;    // The caller's stack pointer.

  // On x86-64, the caller's frame pointer is then two words below `stack`.
  static Call from(const void* address, [[maybe_unused]] const void* frame,
                   [[maybe_unused]] const void* stack) {
#if defined(__x86_64__)
    return {address_of(address), address_of(frame) + 16};
#else
    return {address_of(address), address_of(stack)};
#endif
  }
};

// Those of libgcc itself, whatever another library exports under their names.
struct Unwinder {
  decltype(&_Unwind_Backtrace) backtrace;
  decltype(&_Unwind_GetIP) address_in;
  decltype(&_Unwind_GetCFA) stack_in;
};
inline Unwinder unwinder;

// The memory of this thread's own stack, once `can_read_stack` has looked it up.
inline thread_local Range own_stack;

// Once, before the rest. It may throw.
void prepare_stacks(const std::vector<Module>& modules);

// False inside the unwinder itself, and on a stack that the program has switched to: one that is
// made by hand may have no proper end.
bool can_read_stack(Call call);

// Of the frame that this address is in. Unknown in a library that was loaded after start-up, since
// another may take its place.
FrameRule frame_rule_at(std::uintptr_t return_address);

// Calls visit(return address, stack pointer) for each frame from the caller's outwards, until it
// returns false. This is libgcc's unwinder, at about 200 ns a frame. libunwind is ten times as
// fast, but unfit for a malloc: it takes the loader's lock, and keeps a pipe that a program may
// close and reuse for a file, which it then writes to.
template <class Visit>
void each_frame(Call call, Visit visit) {
  auto step = [&](_Unwind_Context* frame) {
    const std::uintptr_t address = unwinder.address_in(frame), stack = unwinder.stack_in(frame);
    return stack < call.stack || (address != 0 && visit(address, stack));
  };
  const auto stepped = [](_Unwind_Context* frame, void* own) {
    return (*static_cast<decltype(step)*>(own))(frame) ? _URC_NO_REASON : _URC_END_OF_STACK;
  };
  unwinder.backtrace(stepped, &step);
}

}  // namespace ouro::allocator
