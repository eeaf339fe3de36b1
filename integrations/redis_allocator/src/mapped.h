// Objects that fit no huge page have a mapping each, and need no lifetime.
#pragma once

#include <cstddef>

namespace ouro::allocator::mapped {

// Zeroed, or null. `alignment` is a power of two, and at least 16.
void* allocate(std::size_t size, std::size_t alignment);
// Null leaves the object as it was.
void* resize(void* object, std::size_t size);
void release(void* object);
std::size_t usable_size(const void* object);

}  // namespace ouro::allocator::mapped
