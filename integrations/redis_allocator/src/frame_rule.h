// Where a function's frame ends, by its entry in .eh_frame. libgcc's unwinder applies such rules,
// but does not tell them; and without them, a word that looks like a return address may be stale.
#pragma once

#include <cstdint>

namespace ouro::allocator {

struct FrameRule {
  // The frame ends at `offset` from one of the two registers, just after its return address.
  enum class End { kFromStackPointer, kFromFramePointer, kOutermost, kUnknown };
  // Where the caller's frame pointer is: in its register still, or at `saved_at` from the end.
  enum class FramePointer { kKept, kSaved, kUnknown };

  End end = End::kUnknown;
  std::int64_t offset = 0;
  FramePointer frame_pointer = FramePointer::kKept;
  std::int64_t saved_at = 0;
};

// At the call that returns to `address`, in the function with that entry and that start. Unknown
// for a signal's frame, for any rule but the plain ones, and on any CPU but x86-64.
FrameRule frame_rule(const void* entry, std::uintptr_t function, std::uintptr_t address);

}  // namespace ouro::allocator
