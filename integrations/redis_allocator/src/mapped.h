// Objects that fit no huge page have a mapping each, and need no lifetime.
#pragma once

#include <cstddef>

namespace ouro::allocator::mapped {

// Zeroed, or null. `alignment` is a power of two.
void* allocate(std::size_t size, std::size_t alignment);
// The usable size that it would have, or 0.
std::size_t served_size(std::size_t size, std::size_t alignment);
// Null leaves the object as it was.
void* resize(void* object, std::size_t size);
// Stops the program if the object has been released. It takes a system call.
void confirm_held(const void* object);
void release(void* object);
std::size_t usable_size(const void* object);

}  // namespace ouro::allocator::mapped
