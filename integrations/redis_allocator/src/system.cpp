#include "system.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <ctime>

#include "kernel.h"

namespace ouro::allocator {
namespace {

constexpr std::size_t kSmallestPage = 4096;
constexpr int kCollapse = 25;  // MADV_COLLAPSE, from Linux 6.1.

char* mapping(long result) {
  return result < 0 ? nullptr
                    : reinterpret_cast<char*>(result);  // NOLINT(performance-no-int-to-ptr)
}

char* map_aligned_page() {
  char* start = map_zeros(kHugePage);
  if (address_of(start) % kHugePage == 0) return start;
  unmap(start, kHugePage);
  start = map_zeros(2 * kHugePage);
  if (start == nullptr) return nullptr;
  // Mappings grow downwards, so the next one is likely to be aligned at once.
  const std::size_t before = kHugePage - address_of(start) % kHugePage;
  unmap(start, before);
  if (before < kHugePage) unmap(start + before + kHugePage, kHugePage - before);
  return start + before;
}

std::uint64_t microseconds_on(clockid_t clock) {
  timespec now{};
  system_call(SYS_clock_gettime, clock, &now);
  return static_cast<std::uint64_t>(now.tv_sec * 1'000'000 + now.tv_nsec / 1000);
}

// The file has a line such as "always [madvise] never".
bool reads_as_never(const char* path) {
  std::array<char, 32> text{};
  const long file = system_call(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  system_call(SYS_read, file, text.data(), text.size());
  system_call(SYS_close, file);
  for (std::size_t k = 1; k < text.size(); ++k) {
    if (text[k - 1] == '[') return text[k] == 'n';
  }
  return false;
}

}  // namespace

char* map_zeros(std::size_t bytes) {
  return mapping(
      system_call(SYS_mmap, 0, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

char* map_page() {
  char* start = map_aligned_page();
  if (start != nullptr) system_call(SYS_madvise, start, kHugePage, MADV_NOHUGEPAGE);
  return start;
}

char* remap(char* start, std::size_t bytes, std::size_t new_bytes) {
  return mapping(system_call(SYS_mremap, start, bytes, new_bytes, MREMAP_MAYMOVE));
}

void unmap(char* start, std::size_t bytes) {
  // Splitting a mapping fails at vm.max_map_count. The memory can still go back.
  if (system_call(SYS_munmap, start, bytes) != 0) {
    system_call(SYS_madvise, start, bytes, MADV_DONTNEED);
  }
}

// madvise refuses an address that starts no page, even with nothing to do.
std::size_t small_page() {
  static std::atomic<std::size_t> known{0};
  std::size_t size = known.load(std::memory_order_relaxed);
  if (size != 0) return size;
  size = kSmallestPage;
  while (size < 65536 && system_call(SYS_madvise, size, 0, MADV_NORMAL) == -EINVAL) size *= 2;
  known.store(size, std::memory_order_relaxed);
  return size;
}

bool is_mapped(const void* address) {
  return system_call(SYS_msync, address_of(address) & ~(small_page() - 1), 1, MS_ASYNC) != -ENOMEM;
}

bool has_huge_pages() { return !reads_as_never("/sys/kernel/mm/transparent_hugepage/enabled"); }

// The file has a word for each small page, with the top bit set if it is present. mincore would do,
// but a systemd unit such as Debian's for Redis kills a program that calls it.
std::size_t resident_bytes(const char* page) {
  const long file = system_call(SYS_openat, AT_FDCWD, "/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
  if (file < 0) return 0;
  std::array<std::uint64_t, kHugePage / kSmallestPage> words;
  const std::size_t each = small_page();
  const long bytes = system_call(SYS_pread64, file, words.data(), kHugePage / each * 8,
                                 address_of(page) / each * 8);
  system_call(SYS_close, file);
  std::size_t count = 0;
  // NOLINTNEXTLINE(clang-analyzer-core.*): the kernel has filled them in.
  for (long k = 0; k < bytes / 8; ++k) count += words[static_cast<std::size_t>(k)] >> 63;
  return count * each;
}

// If the second call fails, the kernel does it later, in the background.
void make_huge(char* page) {
  system_call(SYS_madvise, page, kHugePage, MADV_HUGEPAGE);
  system_call(SYS_madvise, page, kHugePage, kCollapse);
}

std::uint64_t milliseconds() {
#if defined(__x86_64__)
  // The cycle counter says when the system call is worth making again.
  thread_local std::uint64_t tick = 0, known = 0;
  const std::uint64_t now = __builtin_ia32_rdtsc() >> 22;
  if (now == tick && known != 0) return known;
  tick = now;
  return known = microseconds_on(CLOCK_MONOTONIC_COARSE) / 1000;
#else
  return microseconds_on(CLOCK_MONOTONIC_COARSE) / 1000;
#endif
}

std::uint64_t microseconds() { return microseconds_on(CLOCK_MONOTONIC); }

void give_way(bool long_enough) {
  const timespec pause{0, 20'000};
  system_call(long_enough ? SYS_nanosleep : SYS_sched_yield, &pause, nullptr);
}

// The file is opened each time, because a program may close descriptors that it does not know.
int append_to_file(const char* path, std::string_view text) {
  const long file =
      system_call(SYS_openat, AT_FDCWD, path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  if (file < 0) return static_cast<int>(-file);
  const long written = system_call(SYS_write, file, text.data(), text.size());
  const long closed = system_call(SYS_close, file);
  if (written < 0 || closed < 0) return static_cast<int>(written < 0 ? -written : -closed);
  return static_cast<std::size_t>(written) == text.size() ? 0 : ENOSPC;
}

void warn(std::initializer_list<std::string_view> parts) {
  const auto write = [](std::string_view text) {
    system_call(SYS_write, STDERR_FILENO, text.data(), text.size());
  };
  write("ouroboros malloc: ");
  for (const std::string_view part : parts) write(part);
  write("\n");
}

void stop_program(std::string_view why) {
  warn({why});
  std::abort();
}

}  // namespace ouro::allocator
