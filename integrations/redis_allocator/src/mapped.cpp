#include "mapped.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <new>

#include "system.h"

namespace ouro::allocator::mapped {
namespace {

// Just before the object.
struct Header {
  char* start;
  std::size_t bytes;
  std::uintptr_t seal;
};

constexpr std::size_t kLeastOffset = 64;
constexpr std::size_t kLargest = SIZE_MAX / 4;  // So that no sum below wraps.

std::uintptr_t seal_for(const void* object) { return ~address_of(object); }

void* place(char* start, std::size_t bytes, std::size_t offset) {
  char* object = start + offset;
  new (object - sizeof(Header)) Header{start, bytes, seal_for(object)};
  return object;
}

Header header_of(const void* object) {
  const Header header = static_cast<const Header*>(object)[-1];
  if (header.seal != seal_for(object)) {
    warn({"a pointer that it did not hand out was given back to it"});
    std::abort();
  }
  return header;
}

}  // namespace

void* allocate(std::size_t size, std::size_t alignment) {
  if (size > kLargest || alignment > kLargest) return nullptr;
  const std::size_t bytes = rounded_up(size + 1 + std::max(alignment, kLeastOffset), small_page());
  char* start = map_objects(bytes);
  if (start == nullptr) return nullptr;
  return place(start, bytes,
               rounded_up(address_of(start) + kLeastOffset, alignment) - address_of(start));
}

void* resize(void* object, std::size_t size) {
  const Header header = header_of(object);
  if (size > kLargest) return nullptr;
  const std::size_t offset = address_of(object) - address_of(header.start);
  const std::size_t bytes = rounded_up(offset + size + 1, small_page());
  if (bytes == header.bytes) return object;
  char* start = remap(header.start, header.bytes, bytes);
  return start == nullptr ? nullptr : place(start, bytes, offset);
}

void release(void* object) {
  const Header header = header_of(object);
  unmap(header.start, header.bytes);
}

std::size_t usable_size(const void* object) {
  const Header header = header_of(object);
  return address_of(header.start) + header.bytes - address_of(object);
}

}  // namespace ouro::allocator::mapped
