// What the exported functions share: prediction, tracing and the heap.
#pragma once

#include <cerrno>

#include "process.h"

namespace ouro::allocator {

// Must be expanded in the exported function itself, whose frame must last until `predict` returns.
// Asking for its address makes the compiler save the caller's frame pointer, as Call needs.
#define OURO_THIS_CALL \
  Call::from(__builtin_return_address(0), __builtin_frame_address(0), __builtin_dwarf_cfa())

unsigned predict_slowly(Predictor& own, Call call, unsigned size_bits);
void trace_birth(Tracer& own, void* object, std::size_t size, Call call);
void trace_death(Tracer& own, void* object);
// An object that grows or shrinks stays the same object, for the trace as for its class.
void* resize(void* object, std::size_t size, Form form);

[[gnu::always_inline]] inline unsigned predict(Call call, std::size_t size) {
  Predictor* own = predictor.load(std::memory_order_acquire);
  if (own == nullptr || size > kHugePage || OwnWork::going_on) return kLong;
  const unsigned lifetime = own->recall(call, bits_for(size));
  return lifetime != kLifetimes ? lifetime : predict_slowly(*own, call, bits_for(size));
}

inline Tracer* tracing() {
  Tracer* own = tracer.load(std::memory_order_acquire);
  return own == nullptr || OwnWork::going_on ? nullptr : own;
}

inline void* failed(int reason) {
  errno = reason;
  return nullptr;
}

// `how` is a Form, or whether it is to be zeroed.
template <class How = bool>
[[gnu::always_inline]] inline void* allocate(std::size_t size, Call call, How how = false) {
  const unsigned lifetime = predict(call, size);
  void* object = heap.allocate(size, lifetime, own_arena(), how);
  if (object == nullptr) return failed(ENOMEM);
  if (Tracer* own = tracing()) trace_birth(*own, object, size, call);
  return object;
}

[[gnu::always_inline]] inline void release(void* object) {
  if (object == nullptr) return;
  if (Tracer* own = tracing()) trace_death(*own, object);
  heap.release(object);
}

}  // namespace ouro::allocator
