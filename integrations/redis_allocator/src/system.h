// All that the allocator asks of the operating system. Nothing here allocates, changes errno, or
// calls into a library, except to abort.
#pragma once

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

// Each returns zeroed memory that is not yet resident, or null. The second is 2 MB, aligned to
// that, and stays in small pages until `make_huge`.
char* map_zeros(std::size_t bytes);
char* map_page();

char* remap(char* start, std::size_t bytes, std::size_t new_bytes);
void unmap(char* start, std::size_t bytes);

std::size_t small_page();
bool is_mapped(const void* address);

// False if the system has turned huge pages off.
bool has_huge_pages();
std::size_t resident_bytes(const char* page);
void make_huge(char* page);

// Neither goes back within a thread. The first may be a few milliseconds behind.
std::uint64_t milliseconds();
std::uint64_t microseconds();

// Lets other threads run; with `long_enough`, also those of lower priority.
void give_way(bool long_enough);

// Returns 0, or the number of the error.
int append_to_file(const char* path, std::string_view text);

// One line on standard error.
void warn(std::initializer_list<std::string_view> parts);
[[noreturn]] void stop_program(std::string_view why);

constexpr std::string_view kNotHeld = "double free, or a pointer that it did not hand out";

}  // namespace ouro::allocator
