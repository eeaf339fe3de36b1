// All that the allocator asks of the operating system. Nothing here allocates or changes errno.
#pragma once

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string_view>

namespace ouro::allocator {

constexpr std::size_t kHugePage = std::size_t{1} << 21;

inline std::uintptr_t address_of(const void* pointer) {
  return reinterpret_cast<std::uintptr_t>(pointer);
}

constexpr std::size_t rounded_up(std::size_t size, std::size_t power_of_two) {
  return (size + power_of_two - 1) & ~(power_of_two - 1);
}

class KeptErrno {
 public:
  KeptErrno() = default;
  KeptErrno(const KeptErrno&) = delete;
  KeptErrno& operator=(const KeptErrno&) = delete;
  ~KeptErrno() { errno = value_; }

 private:
  int value_ = errno;
};

std::size_t small_page();

// Each returns zeroed memory, or null. The last two ask for huge pages.
char* map_table(std::size_t bytes);
char* map_objects(std::size_t bytes);
char* map_huge_page();

char* remap(char* start, std::size_t bytes, std::size_t new_bytes);
void unmap(char* start, std::size_t bytes);

// Never goes back, and may be a few milliseconds behind.
std::uint64_t milliseconds();

// One line on standard error.
void warn(std::initializer_list<std::string_view> parts);

}  // namespace ouro::allocator
