// Uses the whole malloc family as hard as a correct program may. The argument names the part to
// run.
#include <link.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <new>
#include <random>
#include <string>
#include <thread>
#include <utility>
#include <vector>

extern "C" {
[[gnu::weak]] void* mallocx(std::size_t, int);
[[gnu::weak]] void* rallocx(void*, std::size_t, int);
[[gnu::weak]] std::size_t xallocx(void*, std::size_t, std::size_t, int);
[[gnu::weak]] std::size_t sallocx(const void*, int);
[[gnu::weak]] std::size_t nallocx(std::size_t, int);
[[gnu::weak]] void dallocx(void*, int);
[[gnu::weak]] void sdallocx(void*, std::size_t, int);
}

namespace {

#define CONFIRM(condition) confirm((condition), #condition, __LINE__)

void confirm(bool holds, const char* what, int line) {
  if (holds) return;
  std::fprintf(stderr, "line %d: %s\n", line, what);
  std::_Exit(1);
}

bool aligned(const void* object, std::size_t alignment) {
  return object != nullptr && reinterpret_cast<std::uintptr_t>(object) % alignment == 0;
}

bool all_are(unsigned char byte, const void* object, std::size_t size) {
  const auto* bytes = static_cast<const unsigned char*>(object);
  return size == 0 || (bytes[0] == byte && std::memcmp(bytes, bytes + 1, size - 1) == 0);
}

void use_and_free(void* object, std::size_t size, std::size_t alignment) {
  CONFIRM(aligned(object, alignment) && malloc_usable_size(object) >= size);
  std::memset(object, 0xA5, malloc_usable_size(object));
  errno = EDOM;
  std::free(object);
  CONFIRM(errno == EDOM);
}

bool refused(void* object, int reason) {
  const bool as_expected = object == nullptr && errno == reason;
  std::free(object);
  errno = 0;
  return as_expected;
}

// NOLINTBEGIN(clang-*): these calls are at the edges on purpose.
void family() {
  const auto page = static_cast<std::size_t>(getpagesize());
  for (std::size_t power = 1; power <= 8 << 20; power *= 2) {
    for (const std::size_t size : {power - 1, power, power + 1, power * 3 / 2}) {
      use_and_free(std::malloc(size), size, 16);
      void* zeroed = std::calloc(size, 1);
      CONFIRM(all_are(0, zeroed, size));
      use_and_free(zeroed, size, 16);
      use_and_free(valloc(size), size, page);
      use_and_free(pvalloc(size), (size + page - 1) / page * page, page);
      for (std::size_t alignment = 8; alignment <= 16 << 20; alignment *= 8) {
        void* object = nullptr;
        CONFIRM(posix_memalign(&object, alignment, size) == 0);
        use_and_free(memalign(alignment - 1, size), size, alignment);
        use_and_free(aligned_alloc(alignment, size), size, alignment);
        use_and_free(std::realloc(object, size + 1), size + 1, 16);
      }
    }
  }
  void* object = std::memset(std::realloc(nullptr, 1), 7, 1);
  std::size_t had = 1;
  for (const std::size_t size : {9U, 200U, 99'999U, 1U << 20, 3U << 20, 40U << 20, 5U << 20, 50U}) {
    object = std::realloc(object, size);
    CONFIRM(all_are(7, object, std::min(had, size)));
    std::memset(object, 7, had = size);
  }
  for (const volatile std::size_t huge : {SIZE_MAX, SIZE_MAX - 4095, SIZE_MAX / 2, SIZE_MAX / 8}) {
    CONFIRM(refused(std::malloc(huge), ENOMEM) && refused(pvalloc(huge), ENOMEM));
    CONFIRM(refused(std::calloc(huge / 2 + 1, 16), ENOMEM) && refused(memalign(64, huge), ENOMEM));
    CONFIRM(refused(std::realloc(object, huge), ENOMEM));
    CONFIRM(refused(reallocarray(object, huge / 2 + 1, 16), ENOMEM));
    CONFIRM(posix_memalign(&object, 4096, huge) == ENOMEM && all_are(7, object, had));
    CONFIRM(operator new[](huge, std::nothrow) == nullptr);
  }
  for (const std::size_t bad : {0U, 4U, 24U}) CONFIRM(posix_memalign(&object, bad, 8) == EINVAL);
  CONFIRM(refused(aligned_alloc(24, 48), EINVAL) && refused(memalign(SIZE_MAX, 1), EINVAL));
  CONFIRM(std::realloc(object, 0) == nullptr && malloc_usable_size(nullptr) == 0);
  void* wide = operator new[](100, std::align_val_t{512});
  CONFIRM(aligned(wide, 512));
  operator delete[](wide, std::align_val_t{512});
}

// jemalloc itself passes this too.
void jemalloc_family() {
  constexpr int kZero = 0x40, kNoCache = 1 << 8, kFirstArena = 1 << 20;
  const std::array<std::size_t, 8> sizes{1, 17, 4000, 131'073, 70, 2 << 20, (2 << 20) + 1, 5 << 20};
  for (const int log : {0, 3, 6, 12, 15, 16, 22}) {
    const int flags = log | kNoCache | kFirstArena;
    const std::size_t alignment = std::size_t{1} << log;
    for (const std::size_t size : sizes) {
      for (const std::size_t next : sizes) {
        auto* object = static_cast<char*>(mallocx(size, flags | kZero));
        const std::size_t had = sallocx(object, 0);
        CONFIRM(aligned(object, alignment) && had >= size && had == nallocx(size, flags));
        CONFIRM(all_are(0, object, had) && malloc_usable_size(object) == had);
        CONFIRM(nallocx(had, flags) == had && xallocx(object, had, 0, flags) == had);
        object = static_cast<char*>(rallocx(std::memset(object, 7, had), next, flags | kZero));
        const std::size_t has = sallocx(object, 0), kept = std::min(had, has);
        CONFIRM(aligned(object, alignment) && has == nallocx(next, flags));
        CONFIRM(all_are(7, object, kept) && all_are(0, object + kept, has - kept));
        std::memset(object, 9, has);
        next % 2 == 0 ? sdallocx(object, next, flags) : std::free(object);
      }
    }
    void* moved = rallocx(std::malloc(40), 40, flags);
    CONFIRM(aligned(moved, alignment));
    CONFIRM(nallocx(SIZE_MAX - 9, flags) == 0 && mallocx(SIZE_MAX - 9, flags) == nullptr);
    CONFIRM(rallocx(moved, SIZE_MAX - 9, flags) == nullptr);
    dallocx(moved, flags);
  }
}
// NOLINTEND(clang-*)

// An object starts with its size, and is filled with the low byte of that.
std::array<std::atomic<std::size_t*>, 2048> places;

void confirm_whole(const std::size_t* object, std::size_t most) {
  CONFIRM(all_are(*object % 256, object + 1, std::min(*object, most) - sizeof *object));
}

[[gnu::noinline]] void* from_depth(unsigned depth, std::size_t size) {  // NOLINT(misc-no-recursion)
  auto* varying = static_cast<volatile char*>(alloca(size % 64 + 1));
  void* object = depth == 0 ? std::malloc(size) : from_depth(depth - 1, size);
  *varying = 0;
  return object;
}

void churn(std::size_t seed, unsigned turns) {
  std::mt19937_64 random(seed);
  for (unsigned turn = 0; turn < turns; ++turn) {
    const std::size_t size = 8 + random() % (std::size_t{1} << random() % (turn % 512 ? 13 : 23));
    std::size_t* old = places[random() % places.size()].exchange(nullptr);
    if (old != nullptr) confirm_whole(old, SIZE_MAX);
    void* object = nullptr;
    if (old != nullptr && turn % 4 == 0) {
      object = std::realloc(old, size);
      confirm_whole(static_cast<std::size_t*>(object), size);
    } else {
      std::free(old);
      const auto depth = static_cast<unsigned>(random() % (turn % 64 == 1 ? 200 : 4));
      object = turn % 4 == 2   ? memalign(16U << random() % 9, size)
               : turn % 8 == 3 ? std::calloc(size, 1)
                               : from_depth(depth, size);
      CONFIRM(turn % 8 != 3 || all_are(0, object, size));
    }
    auto* made = static_cast<std::size_t*>(std::memset(object, static_cast<int>(size % 256), size));
    *made = size;
    std::free(places[random() % places.size()].exchange(made));
  }
}

// As Rust's threads do before anything else. It allocates under a lock of the thread's.
void ask_for_stack() {
  pthread_attr_t attributes;
  CONFIRM(pthread_getattr_np(pthread_self(), &attributes) == 0);
  pthread_attr_destroy(&attributes);
}

void threads() {
  for (std::size_t wave = 0; wave < 6; ++wave) {
    std::array<std::thread, 8> running;
    for (std::size_t k = 0; k < running.size(); ++k) {
      running[k] = std::thread([=] {
        ask_for_stack();
        churn(8 * wave + k, 5000);
      });
    }
    for (std::thread& thread : running) thread.join();
  }
}

void allocate_in_handler() { use_and_free(std::malloc(100), 100, 16); }

// Before the first allocation of the process, so these run while the allocator holds its locks.
[[gnu::used, gnu::section(".preinit_array")]] void (*const early)() = [] {
  pthread_atfork(allocate_in_handler, allocate_in_handler, allocate_in_handler);
};

void forks() {
  std::atomic<bool> done{false};
  std::array<std::thread, 3> running;
  for (std::thread& thread : running) {
    thread = std::thread([&] {
      for (std::size_t seed = 0; !done; ++seed) churn(seed, 200);
    });
  }
  for (std::size_t k = 0; k < 30; ++k) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      std::thread(churn, k, 300).join();
      churn(k, 300);
      std::_Exit(0);
    }
    int status = -1;
    CONFIRM(waitpid(child, &status, 0) == child && status == 0);
  }
  done = true;
  for (std::thread& thread : running) thread.join();
}

void out_of_memory() {
  constexpr std::size_t kLimit = 256 << 20;
  const rlimit limit{kLimit, kLimit};
  CONFIRM(setrlimit(RLIMIT_AS, &limit) == 0);
  for (const std::size_t size : {1000U, 300'000U, 5U << 20, 48U}) {
    void* list = nullptr;
    std::size_t total = 0;
    for (; void* object = std::malloc(size); total += size) {
      *static_cast<void**>(object) = std::exchange(list, object);
    }
    CONFIRM(errno == ENOMEM && total > kLimit / 2);
    CONFIRM(std::realloc(list, size - 8) == list);
    bool thrown = false;
    try {
      const std::vector<char> more(size);
    } catch (const std::bad_alloc&) {
      thrown = true;
    }
    CONFIRM(thrown);
    while (list != nullptr) std::free(std::exchange(list, *static_cast<void**>(list)));
  }
}

// A daemon closes what it does not know. Other threads allocate under the locks of the loader and
// of stdio.
void other_locks() {
  churn(0, 100);
  closefrom(3);
  std::FILE* file = std::tmpfile();
  CONFIRM(std::fputs("a line\n", file) >= 0 && std::fflush(file) == 0);
  std::atomic<bool> done{false};
  std::thread other([&] {
    const auto allocate = [](dl_phdr_info*, std::size_t, void*) {
      churn(1, 4);
      return 0;
    };
    while (!done) CONFIRM(std::fflush(nullptr) == 0 && dl_iterate_phdr(allocate, nullptr) == 0);
  });
  for (std::size_t k = 0; k < 3000; ++k) {
    char* line = nullptr;
    std::size_t room = 0;
    std::rewind(file);
    CONFIRM(getline(&line, &room, file) == 7 && std::fgetc(file) == EOF);
    std::free(line);
    churn(k, 4);
  }
  done = true;
  other.join();
}

void other_stack() {
  std::vector<char> stack(1 << 18);
  ucontext_t here{}, there{};
  getcontext(&there);
  there.uc_stack = {stack.data(), 0, stack.size()};
  there.uc_link = &here;
  makecontext(
      &there, [] { churn(0, 2000); }, 0);
  CONFIRM(swapcontext(&here, &there) == 0);
}

}  // namespace

int main(int, char** words) {
  const std::map<std::string, void (*)()> parts{{"family", family},
                                                {"jemalloc_family", jemalloc_family},
                                                {"threads", threads},
                                                {"forks", forks},
                                                {"out_of_memory", out_of_memory},
                                                {"other_locks", other_locks},
                                                {"other_stack", other_stack}};
  parts.at(words[1])();
  std::puts("done");
}
