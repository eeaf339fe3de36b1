#include "system.h"

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <ctime>

namespace ouro::allocator {

std::size_t small_page() { return static_cast<std::size_t>(getpagesize()); }

char* map_table(std::size_t bytes) {
  const KeptErrno kept;
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return start == MAP_FAILED ? nullptr : static_cast<char*>(start);
}

char* map_objects(std::size_t bytes) {
  const KeptErrno kept;
  char* start = map_table(bytes);
  if (start != nullptr) madvise(start, bytes, MADV_HUGEPAGE);
  return start;
}

char* map_huge_page() {
  char* start = map_objects(kHugePage);
  if (address_of(start) % kHugePage == 0) return start;
  unmap(start, kHugePage);
  start = map_objects(2 * kHugePage);
  if (start == nullptr) return nullptr;
  // Mappings grow downwards, so the next one is likely to be aligned at once.
  const std::size_t before = kHugePage - address_of(start) % kHugePage;
  unmap(start, before);
  if (before < kHugePage) unmap(start + before + kHugePage, kHugePage - before);
  return start + before;
}

char* remap(char* start, std::size_t bytes, std::size_t new_bytes) {
  const KeptErrno kept;
  void* moved = mremap(start, bytes, new_bytes, MREMAP_MAYMOVE);
  return moved == MAP_FAILED ? nullptr : static_cast<char*>(moved);
}

void unmap(char* start, std::size_t bytes) {
  const KeptErrno kept;
  // Splitting a mapping fails at vm.max_map_count. The memory can still go back.
  if (munmap(start, bytes) != 0) madvise(start, bytes, MADV_DONTNEED);
}

std::uint64_t milliseconds() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return static_cast<std::uint64_t>(now.tv_sec * 1000 + now.tv_nsec / 1000000);
}

void warn(std::initializer_list<std::string_view> parts) {
  const KeptErrno kept;
  std::array<char, 1024> line{};
  std::size_t length = std::string_view("ouroboros malloc: ").copy(line.data(), line.size());
  for (const std::string_view part : parts) {
    length += part.copy(line.data() + length, line.size() - 1 - length);
  }
  line[length++] = '\n';
  [[maybe_unused]] const auto written = write(STDERR_FILENO, line.data(), length);
}

}  // namespace ouro::allocator
