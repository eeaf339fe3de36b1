#include "serving.h"

namespace ouro::allocator {

unsigned predict_slowly(Predictor& own, Call call, unsigned size_bits) {
  const OwnWork working;
  return own.predict(call, size_bits);
}

void trace_birth(Tracer& own, void* object, std::size_t size, Call call) {
  if (!own.draws()) return;
  const OwnWork working;
  own.born(object, size, call);
}

void trace_death(Tracer& own, void* object) {
  if (!own.may_follow(object)) return;
  const OwnWork working;
  own.died(own.forget(object));
}

void* resize(void* object, std::size_t size, Form form) {
  void* moved = nullptr;
  if (Tracer* own = tracing(); own != nullptr && own->may_follow(object)) {
    const OwnWork working;
    const std::uint64_t number = own->forget(object);
    moved = heap.resize(object, size, own_arena(), form);
    own->follow(moved != nullptr ? moved : object, number);
  } else {
    moved = heap.resize(object, size, own_arena(), form);
  }
  return moved != nullptr ? moved : failed(ENOMEM);
}

}  // namespace ouro::allocator
