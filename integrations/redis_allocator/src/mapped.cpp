#include "mapped.h"

#include <algorithm>
#include <cstdint>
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
  const Header* header = static_cast<const Header*>(object) - 1;
  if (header->seal != seal_for(object)) stop_program(kNotHeld);
  return *header;
}

// Of an object within its first small page. The header is there too, or on the page before.
std::size_t offset_for(std::size_t alignment) {
  return std::max(alignment, kLeastOffset) & (small_page() - 1);
}

}  // namespace

std::size_t served_size(std::size_t size, std::size_t alignment) {
  if (size > kLargest || alignment > kLargest) return 0;
  const std::size_t offset = offset_for(alignment);
  return rounded_up(offset + std::max<std::size_t>(size, 1), small_page()) - offset;
}

void* allocate(std::size_t size, std::size_t alignment) {
  const std::size_t usable = served_size(size, alignment);
  const std::size_t bytes = usable + std::max(alignment, kLeastOffset);
  char* start = usable != 0 ? map_zeros(bytes) : nullptr;
  if (start == nullptr) return nullptr;
  const std::size_t offset =
      rounded_up(address_of(start) + kLeastOffset, alignment) - address_of(start);
  if (offset + usable < bytes) unmap(start + offset + usable, bytes - offset - usable);
  return place(start, offset + usable, offset);
}

void* resize(void* object, std::size_t size) {
  const Header header = header_of(object);
  const std::size_t offset = address_of(object) - address_of(header.start);
  if (size > kLargest || offset != kLeastOffset) return nullptr;
  const std::size_t bytes = offset + served_size(size, offset);
  if (bytes == header.bytes) return object;
  char* start = remap(header.start, header.bytes, bytes);
  return start == nullptr ? nullptr : place(start, bytes, offset);
}

void confirm_held(const void* object) {
  if (!is_mapped(static_cast<const Header*>(object) - 1)) stop_program(kNotHeld);
}

void release(void* object) {
  confirm_held(object);
  const Header header = header_of(object);
  unmap(header.start, header.bytes);
}

std::size_t usable_size(const void* object) {
  const Header header = header_of(object);
  return address_of(header.start) + header.bytes - address_of(object);
}

}  // namespace ouro::allocator::mapped
